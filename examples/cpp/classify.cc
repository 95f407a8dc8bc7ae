// Draws a stroke, and asks the model in ../digits which digit it is.
#include <algorithm>
#include <iostream>
#include <runnel/runnel.hpp>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: classify digits.onnx\n";
    return 2;
  }
  constexpr int kSide = 28;
  std::vector<float> pixels(kSide * kSide);
  for (int row = 4; row < 24; ++row) std::fill_n(&pixels[row * kSide + 13], 2, 1.0F);

  try {
    const runnel::Model model = runnel::load(argv[1], {.threads = 2});
    const runnel::Outputs outputs = model.run({{"image", runnel::Tensor::view(pixels, {1, 1, kSide, kSide})}});
    const std::span<const float> scores = outputs["probabilities"].values<float>();
    std::cout << "It is a " << std::ranges::max_element(scores) - scores.begin() << "\n";
  } catch (const runnel::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}

// Puts resizing and scaling in front of the model in ../digits and a choice behind it, and compiles them as one.
#include <iostream>
#include <runnel/runnel.hpp>

int main(int argc, char** argv) try {
  using runnel::DType;
  if (argc != 2) {
    std::cerr << "usage: wrap digits.onnx\n";
    return 2;
  }
  runnel::Builder builder;
  const runnel::Array pixels = builder.input("pixels", DType::kUint8, {"height", "width"});
  const runnel::Array image = runnel::op("Unsqueeze", {pixels.astype(DType::kFloat32) / 255, {0, 1}});
  const runnel::Array resized = runnel::op("Resize", {image, {}, {}, {1, 1, 28, 28}}, {{"mode", "linear"}});
  builder.output("digit", builder.call(runnel::load(argv[1]), {resized})[0].argmax());
  const runnel::Model model = builder.build();

  // On arrays that belong to no builder, the same operations compute at once.
  const runnel::Array stroke = runnel::op("Pad", {runnel::full({40, 4}, 255, DType::kUint8), {8, 26, 8, 26}});
  std::cout << "It is a " << runnel::Array(model.run({{"pixels", stroke}})["digit"]).item<int>() << "\n";
} catch (const runnel::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

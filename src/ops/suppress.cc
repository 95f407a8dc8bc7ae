#include "ops/suppress.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"

namespace runnel {
namespace {

struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  float overlap(const Box& other) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    if (height <= 0 || width <= 0) return 0;
    return height * width / (area() + other.area() - height * width);
  }

  float top;
  float left;
  float bottom;
  float right;
};

struct Limits {
  int64_t count;
  float overlap;
  std::optional<double> score;
};

std::vector<int64_t> choose_boxes(const float* corners, std::span<const float> scores, const Limits& limits) {
  std::vector<int64_t> candidates;
  for (int64_t box = 0; box < std::ssize(scores); ++box) {
    if (limits.score ? scores[box] > *limits.score : !std::isnan(scores[box])) candidates.push_back(box);
  }
  // A heap, since few candidates are ever looked at.
  const auto is_worse = [&](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
  std::ranges::make_heap(candidates, is_worse);
  std::vector<int64_t> chosen;
  std::vector<Box> kept;
  for (; !candidates.empty() && std::ssize(chosen) < limits.count; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, is_worse);
    const Box box(corners + 4 * candidates.back());
    if (std::ranges::any_of(kept, [&](const Box& better) { return box.overlap(better) > limits.overlap; })) continue;
    kept.push_back(box);
    chosen.push_back(candidates.back());
  }
  return chosen;
}

}  // namespace

Type SuppressBoxes::infer(const InferContext& c) const {
  const Type& boxes = c.tensor(kBoxes);
  require(boxes.dtype == DType::kFloat32, "the boxes must be float32, not {}", boxes.dtype);
  c.tensor_like(kScores, kBoxes);
  c.expect_rank(kBoxes, 3);
  c.expect_rank(kScores, 3);
  c.expect_dim(kBoxes, 2, 4);
  c.expect_dim(kScores, 0, boxes.dim(0));
  c.expect_dim(kScores, 2, boxes.dim(1));
  return Type::tensor(DType::kInt64, {Dim::unknown(), 3});
}

void SuppressBoxes::eval(const EvalContext& c) const {
  const Tensor& scores = c.input(kScores);
  const int64_t classes = scores.dim(1);
  const int64_t boxes = scores.dim(2);
  const Limits limits{only_element<int64_t>(c.input(kMostPerClass)),
                      static_cast<float>(only_element<double>(c.input(kMostOverlap))),
                      c.has(kScoreToBeat) ? std::optional(only_element<double>(c.input(kScoreToBeat))) : std::nullopt};
  std::vector<std::vector<int64_t>> chosen(boxes == 0 ? 0 : scores.dim(0) * classes);
  c.run().for_ranges(std::ssize(chosen), 5.0 * static_cast<double>(boxes), [&](Range rows, int /*seat*/) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      chosen[row] = choose_boxes(c.input(kBoxes).data<float>() + row / classes * boxes * 4,
                                 scores.values<float>().subspan(row * boxes, boxes), limits);
    }
  });
  std::vector<int64_t> triples;
  for (int64_t row = 0; row < std::ssize(chosen); ++row) {
    for (const int64_t box : chosen[row]) triples.insert(triples.end(), {row / classes, row % classes, box});
  }
  narrow(triples, c.allocate(0, DType::kInt64, {std::ssize(triples) / 3, 3}));
}

}  // namespace runnel

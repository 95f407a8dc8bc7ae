#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"
#include "support/random.h"

namespace runnel::test {

/// A graph in the making, with a value for each of its inputs.
struct Example {
  explicit Example(uint64_t seed = 0) : random(seed) {}

  /// An input of fixed shape that takes this value.
  Wire feed(const Tensor& value);
  /// The same with random elements.
  Wire input(const Shape& shape, double bound = 1, DType dtype = DType::kFloat32) {
    return feed(random.tensor(shape, bound, dtype));
  }
  /// A float32 input of that shape, whose sizes the graph does not know.
  Wire free_input(const Shape& shape);
  /// A constant with random elements.
  Wire weights(const Shape& shape, double bound = 1, DType dtype = DType::kFloat32) {
    return graph->constant(random.tensor(shape, bound, dtype));
  }

  Random random;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::vector<Value> inputs;
};

/// A window of one size along two axes, padded so that a stride of 1 keeps the image's size.
inline Window square_window(int64_t size, int64_t stride = 1) {
  return Window(2, {.size = size, .stride = stride, .pad_before = size / 2, .pad_after = size / 2});
}

}  // namespace runnel::test

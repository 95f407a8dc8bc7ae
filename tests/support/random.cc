#include "support/random.h"

#include <cmath>

#include "base/elements.h"

namespace runnel::test {

uint64_t Random::next() {  // SplitMix64.
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

int64_t Random::integer(int64_t least, int64_t most) {
  return least + static_cast<int64_t>(next() % static_cast<uint64_t>(most - least + 1));
}

int64_t Random::size(int64_t most) { return static_cast<int64_t>(std::pow(static_cast<double>(most + 1), real(0, 1))); }

double Random::real(double least, double most) {
  return least + (most - least) * static_cast<double>(next() >> 11) * 0x1p-53;
}

Axes Random::permutation(int rank) {
  Axes order = identity_order(rank);
  for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[index(axis + 1)]);
  return order;
}

Shape Random::shape(int rank, int64_t most_size) {
  Shape sizes;
  for (int axis = 0; axis < rank; ++axis) sizes.push_back(size(most_size));
  return sizes;
}

WindowAxis Random::window_axis(int64_t most_size) {
  using enum WindowAxis::Padding;
  WindowAxis axis{.size = integer(1, most_size),
                  .stride = pick({1, 1, 2, 3}),
                  .dilation = pick({1, 1, 1, 2, 3}),
                  .padding = pick({kExplicit, kExplicit, kSameUpper, kSameLower})};
  if (axis.padding == kExplicit) {
    axis.pad_before = integer(0, axis.size - 1);
    axis.pad_after = integer(0, axis.size - 1);
  }
  return axis;
}

Tensor Random::tensor(const Shape& shape, double bound, DType dtype) {
  std::vector<double> values(shape.count());
  for (double& value : values) value = real(-bound, bound);
  return tensor_of(dtype, shape, values);
}

}  // namespace runnel::test

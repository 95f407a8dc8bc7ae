#include "runnel/shape.hpp"

#include <algorithm>

#include "base/error.h"

namespace runnel {

Shape::Shape(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

Shape Shape::filled(int rank, int64_t size) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(size);
  return shape;
}

void Shape::push_back(int64_t size) {
  if (rank_ == kMaxRank) fail(ErrorCode::kUnsupported, "a tensor may have at most {} axes", kMaxRank);
  (*this)[rank_++] = size;
}

int64_t Shape::count() const {
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow either.
  int64_t count = 1;
  bool has_zero = false;
  for (const int64_t size : *this) {
    require(size >= 0, "the shape {} has a negative size", *this);
    has_zero |= size == 0;
    count = checked_multiply(count, std::max<int64_t>(size, 1));
  }
  return has_zero ? 0 : count;
}

bool Shape::operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

std::string to_string(const Shape& shape) { return "[" + join(shape) + "]"; }

}  // namespace runnel

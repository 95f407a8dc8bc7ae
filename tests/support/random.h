#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "ops/views.h"
#include "ops/window.h"

namespace runnel::test {

/// Seeded draws. The standard distributions would give other cases with each library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// Both bounds are included.
  int64_t integer(int64_t least, int64_t most);
  /// From 1, with each order of magnitude about as likely as any other.
  int64_t size(int64_t most);
  int index(size_t count) { return static_cast<int>(integer(0, static_cast<int64_t>(count) - 1)); }
  double real(double least, double most);
  bool chance(double probability) { return real(0, 1) < probability; }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[index(items.size())];
  }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[index(items.size())];
  }

  Axes permutation(int rank);
  Shape shape(int rank, int64_t most_size);
  /// Of any stride, dilation and kind of padding.
  WindowAxis window_axis(int64_t most_size);
  /// Spread evenly between `-bound` and `bound`.
  Tensor tensor(const Shape& shape, double bound = 1, DType dtype = DType::kFloat32);

 private:
  uint64_t next();

  uint64_t state_;
};

}  // namespace runnel::test

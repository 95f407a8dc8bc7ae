#include "ops/determinant.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"

namespace runnel {
namespace {

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return std::span(matrix + index * size, size); };
  double result = 1;
  for (int64_t step = 0; step < size; ++step) {
    int64_t pivot = step;
    for (int64_t other = step + 1; other < size; ++other) {
      if (std::abs(row(other)[step]) > std::abs(row(pivot)[step])) pivot = other;
    }
    if (pivot != step) {
      std::ranges::swap_ranges(row(pivot), row(step));
      result = -result;
    }
    if (row(step)[step] == 0) return 0;
    result *= row(step)[step];
    for (int64_t other = step + 1; other < size; ++other) {
      const double factor = row(other)[step] / row(step)[step];
      for (int64_t column = step; column < size; ++column) row(other)[column] -= factor * row(step)[column];
    }
  }
  return result;
}

}  // namespace

Type Determinant::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kFloats);
  c.expect_rank_at_least(0, 2);
  c.expect_dim(0, -1, x.dim(-2));
  return Type::tensor(x.dtype, Dims(x.shape.begin(), x.shape.end() - 2));
}

void Determinant::eval(const EvalContext& c) const {
  const int64_t size = c.input(0).dim(-1);
  std::vector<double> matrices = widen<double>(c.input(0));
  std::vector<double> results(c.output().size());
  for (int64_t i = 0; i < std::ssize(results); ++i) results[i] = determinant(matrices.data() + i * size * size, size);
  narrow(results, c.output());
}

}  // namespace runnel

#include "ops/matmul.h"

#include <array>

#include "base/elements.h"
#include "ops/views.h"

namespace runnel {
namespace {

std::span<const Dim> batch_dims(const Type& type) { return std::span(type.shape).first(type.rank() - 2); }

/// Where the matrices of a dense operand start, for each position of the result's leading axes.
Strides batch_strides(const Tensor& operand, const Shape& batch) {
  const int axes = operand.rank() - 2;
  return Layout{operand.shape().slice(0, axes), operand.strides().slice(0, axes)}.broadcast(batch).strides;
}

}  // namespace

Type MatMul::infer(const InferContext& c) const {
  const Type& a = c.tensor(0, kNumbers);
  const Type& b = c.tensor_like(1, 0);
  c.expect_rank_at_least(0, 2);
  c.expect_rank_at_least(1, 2);
  c.expect_dim(1, -2, a.dim(-1));
  Dims shape = broadcast_dims(batch_dims(a), batch_dims(b));
  shape.insert(shape.end(), {a.dim(-2), b.dim(-1)});
  return Type::tensor(a.dtype, shape);
}

void MatMul::eval(const EvalContext& c) const {
  Tensor& y = c.output();
  if (y.size() == 0) return;
  const int64_t rows = y.dim(-2);
  const int64_t columns = y.dim(-1);
  const int64_t depth = c.input(0).dim(-1);
  const Shape batch = y.shape().slice(0, y.rank() - 2);
  const Strides a_strides = batch_strides(c.input(0), batch);
  const Strides b_strides = batch_strides(c.input(1), batch);

  const auto multiply = [&]<class T>() {
    const std::vector<T> a = widen<T>(c.input(0));
    const std::vector<T> b = widen<T>(c.input(1));
    std::vector<T> sums(y.size());
    c.run().for_ranges(y.size() / columns, static_cast<double>(depth * columns), [&](Range range, int /*seat*/) {
      for (int64_t row = range.begin; row < range.end; ++row) {
        const T* left = a.data() + offset_of(row / rows, batch, a_strides) + row % rows * depth;
        const T* right = b.data() + offset_of(row / rows, batch, b_strides);
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t n = 0; n < columns; ++n) sums[row * columns + n] += left[k] * right[k * columns + n];
        }
      }
    });
    narrow(sums, y);
  };
  // Unsigned sums wrap to the same bits as signed ones.
  is_float(y.dtype()) ? multiply.operator()<double>() : multiply.operator()<uint64_t>();
}

double MatMul::flops(const InferContext& c, const Shape& output) const {
  return 2.0 * static_cast<double>(output.count()) * static_cast<double>(c.tensor(0).dim(-1).value());
}

Wire matmul(Wire a, Wire b) {
  Wire y = emit(MatMul{}, {a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b});
  if (a.rank() == 1) y = squeeze(y, {-2});
  return b.rank() == 1 ? squeeze(y, {-1}) : y;
}

double dot(const double* a, const double* b, int64_t count) {
  std::array<double, 4> sums{};  // Several, so that each addition need not wait for the last.
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < count; ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace runnel

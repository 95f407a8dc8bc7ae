#include "ops/attention.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/views.h"

namespace runnel {
namespace {

/// A widened tensor of four axes, in which any axis of size 1 repeats.
class Operand {
 public:
  explicit Operand(const Tensor& tensor)
      : values_(widen<double>(tensor)), strides_(Layout::of(tensor).broadcast(tensor.shape()).strides) {}

  const double* at(const Shape& position) const { return values_.data() + offset_of(position, strides_); }

 private:
  std::vector<double> values_;
  Strides strides_;
};

}  // namespace

Type Attention::infer(const InferContext& c) const {
  const Type& queries = c.tensor(kQueries, kFloats);
  Dims batch = {1};
  for (int input = 0; input < c.size(); ++input) {
    c.expect_rank(input, 4);
    batch = broadcast_dims(batch, Dims{c.tensor_like(input, kQueries).dim(0)});
  }
  const Type& keys = c.tensor(kKeys);
  c.expect_dim(kKeys, 3, queries.dim(3));
  c.expect_dim(kValues, 1, keys.dim(1));
  c.expect_dim(kValues, 2, keys.dim(2));
  const Dim& heads = queries.dim(2);
  require(!differ(floor_div(heads, keys.dim(2)) * keys.dim(2), heads), "{} heads cannot share {} key heads", heads,
          keys.dim(2));
  if (c.has(kMask)) {
    const Dims scores = {batch[0], heads, queries.dim(1), keys.dim(1)};
    const Dims masked = broadcast_dims(scores, c.tensor(kMask).shape);
    require(!std::ranges::any_of(Axes{1, 2, 3}, [&](int axis) { return differ(masked[axis], scores[axis]); }),
            "the mask must broadcast to {}", scores);
  }
  return Type::tensor(queries.dtype, {batch[0], queries.dim(1), heads, c.tensor(kValues).dim(3)});
}

void Attention::eval(const EvalContext& c) const {
  Tensor& y = c.output();
  const Operand queries(c.input(kQueries));
  const Operand keys(c.input(kKeys));
  const Operand values(c.input(kValues));
  const Operand mask(c.has(kMask) ? c.input(kMask) : Tensor::zeros(y.dtype(), {1, 1, 1, 1}));

  std::vector<double> result(y.size());
  std::vector<double> weights(c.input(kKeys).dim(1));
  for_each_position(y.shape().slice(0, 3), [&](const Shape& row) {
    const int64_t batch = row[0];
    const int64_t key_head = row[2] / (y.dim(2) / c.input(kKeys).dim(2));
    for (int64_t key = 0; key < std::ssize(weights); ++key) {
      weights[key] = scale * dot(queries.at(row), keys.at({batch, key, key_head}), c.input(kKeys).dim(3)) +
                     *mask.at({batch, row[2], row[1], key});
    }
    if (zero_if_all_masked && std::ranges::count(weights, -HUGE_VAL) == std::ssize(weights)) return;
    softmax_in_place(weights);
    double* sums = result.data() + offset_of(row, y.strides());
    for (int64_t key = 0; key < std::ssize(weights); ++key) {
      const double* value = values.at({batch, key, key_head});
      for (int64_t i = 0; i < y.dim(3); ++i) sums[i] += weights[key] * value[i];
    }
  });
  narrow(result, y);
}

double Attention::flops(const InferContext& c, const Shape& output) const {
  const Shape keys = shape_of(c.tensor(kKeys).shape);
  return 2.0 * static_cast<double>(output.slice(0, 3).count()) * static_cast<double>(keys[1] * (keys[3] + output[3]));
}

}  // namespace runnel

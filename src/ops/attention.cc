#include "ops/attention.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/elementwise.h"
#include "ops/iota.h"
#include "ops/matmul.h"
#include "ops/movement.h"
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

Range Attention::visible_keys(const EvalContext& c, int64_t item, int64_t query) const {
  const int64_t keys = c.input(kKeys).dim(1);
  if (!c.has(kOffsets)) return {0, keys};
  const Tensor& offsets = c.input(kOffsets);
  const int64_t end = std::clamp(index_at(offsets, offsets.size() == 1 ? 0 : item), -kEndless, kEndless) + query + 1;
  return {std::clamp<int64_t>(end - std::clamp<int64_t>(window, 0, kEndless), 0, keys),
          std::clamp<int64_t>(end, 0, keys)};
}

Type Attention::infer(const InferContext& c) const {
  const Type& queries = c.tensor(kQueries, kFloats);
  Dims batch = {1};
  for (int input = 0; input < c.size(); ++input) {
    if (!c.has(input)) continue;
    c.expect_rank(input, input == kOffsets ? 1 : 4);
    const bool may_be_narrow = (input == kKeys || input == kValues) && c.tensor(input).dtype == DType::kFloat16;
    if (input != kOffsets && !may_be_narrow) c.tensor_like(input, kQueries);
    batch = broadcast_dims(batch, Dims{c.tensor(input, input == kOffsets ? kIndices : kFloats).dim(0)});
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
  std::vector<double> weights;
  for_each_position(y.shape().slice(0, 3), [&](const Shape& row) {
    const int64_t batch = row[0];
    const int64_t key_head = row[2] / (y.dim(2) / c.input(kKeys).dim(2));
    const Range seen = visible_keys(c, batch, row[1]);
    weights.clear();
    for (int64_t key = seen.begin; key < seen.end; ++key) {
      weights.push_back(scale * dot(queries.at(row), keys.at({batch, key, key_head}), c.input(kKeys).dim(3)) +
                        *mask.at({batch, row[2], row[1], key}));
    }
    double* sums = result.data() + offset_of(row, y.strides());
    if (std::ranges::count(weights, -HUGE_VAL) == std::ssize(weights)) {
      if (!zero_if_all_masked && c.input(kKeys).dim(1) > 0) std::fill_n(sums, y.dim(3), NAN);
      return;
    }
    softmax_in_place(weights);
    for (int64_t key = seen.begin; key < seen.end; ++key) {
      const double* value = values.at({batch, key, key_head});
      for (int64_t i = 0; i < y.dim(3); ++i) sums[i] += weights[key - seen.begin] * value[i];
    }
  });
  narrow(result, y);
}

double Attention::flops(const InferContext& c, const Shape& output) const {
  const Shape keys = shape_of(c.tensor(kKeys).shape);
  return 2.0 * static_cast<double>(output.slice(0, 3).count()) * static_cast<double>(keys[1] * (keys[3] + output[3]));
}

Wire causal_mask(Wire queries, Wire keys, Wire offsets, int64_t window) {
  Graph& graph = queries.graph();
  const Wire last = unsqueeze(offsets, {1, 2, 3}) + unsqueeze(iota(graph, queries.dim(1)), {1});
  const Wire distance = last - iota(graph, keys.dim(1));
  Wire visible = binary(BinaryKind::kLessOrEqual, graph.size(0), distance);
  if (window < Attention::kEndless) {
    visible = binary(BinaryKind::kAnd, visible, binary(BinaryKind::kLess, distance, graph.size(window)));
  }
  return select(visible, scalar_like(queries, 0), scalar_like(queries, -HUGE_VAL));
}

}  // namespace runnel

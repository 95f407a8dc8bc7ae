#include "cpu/attention/heads.h"

namespace runnel::cpu {
namespace {

/// The matrix of one item and head, in which an axis of size 1 repeats.
AnyRows matrix_of(const Tensor& tensor, int64_t item, int head_axis, int64_t head) {
  const auto stride = [&](int axis) { return tensor.dim(axis) == 1 ? 0 : tensor.strides()[axis]; };
  return AnyRows(tensor.data(), stride(3 - head_axis), static_cast<int64_t>(element_size(tensor.dtype())))
      .from(0, item * stride(0) + head * stride(head_axis));
}

}  // namespace

Heads::Heads(const Target& cpu, const Attention& attention, const EvalContext& c)
    : target(cpu),
      op(attention),
      run(c.run()),
      items(c.output().dim(0)),
      queries(c.output().dim(1)),
      keys(c.input(Attention::kKeys).dim(1)),
      key_heads(c.input(Attention::kKeys).dim(2)),
      group(c.output().dim(2) / key_heads),
      depth(c.input(Attention::kKeys).dim(3)),
      value_depth(c.output().dim(3)),
      c_(c) {
  // Broadcast operands can be of any size. This fails on overflow, and is more than the bytes of any scratch memory.
  Shape{items, key_heads, group, queries, keys, checked_add(depth, value_depth), 1024}.count();
}

Rows Heads::queries_of(int64_t item, int64_t head) const {
  return matrix_of(c_.input(Attention::kQueries), item, 2, head).as<float>();
}

Rows Heads::results_of(int64_t item, int64_t head) const { return matrix_of(c_.output(), item, 2, head).as<float>(); }

Operand Heads::mask_of(int64_t item, int64_t head) const {
  if (!c_.has(Attention::kMask)) return {};
  const Tensor& mask = c_.input(Attention::kMask);
  return {matrix_of(mask, item, 1, head).as<float>(), mask.dim(3) == 1};
}

Range Heads::visible_keys(int64_t item, int64_t query) const { return op.visible_keys(c_, item, query); }

Range Heads::visible_keys(int64_t item, Range some_queries) const {
  return {visible_keys(item, some_queries.begin).begin, visible_keys(item, some_queries.end - 1).end};
}

ConstRows Heads::floats_of(Attention::Input input, int64_t item, int64_t key_head, Range positions,
                           float* widened) const {
  const Tensor& tensor = c_.input(input);
  const AnyRows stored = matrix_of(tensor, item, 2, key_head).from(positions.begin);
  if (tensor.dtype() == DType::kFloat32) return stored.as<float>();

  const Kernels::Convert convert = target.kernels.converter(tensor.dtype(), DType::kFloat32);
  const int64_t columns = tensor.dim(3);
  const int64_t together = stored.stride == columns ? positions.size() : 1;
  for (int64_t row = 0; row < positions.size(); row += together) {
    convert(stored.row(row), widened + row * columns, together * columns);
  }
  return {widened, columns};
}

int64_t Heads::widened_size(Attention::Input input) const {
  return c_.input(input).dtype() == DType::kFloat32 ? 0 : c_.input(input).dim(3);
}

}  // namespace runnel::cpu

// Steps that take each row on its own, and the rules that bring work into rows.
#include <algorithm>

#include "cpu/typed_steps.h"
#include "ops/elementwise.h"
#include "rewrite/products.h"

namespace runnel::cpu {
namespace {

/// From rows to rows, possibly in place.
class RowStep final : public Step {
 public:
  using Compute = std::function<void(const EvalContext&, ConstRows input, Rows output, Extent)>;

  RowStep(const Target& target, std::string name, Compute compute)
      : target_(target), name_(std::move(name)), compute_(std::move(compute)) {}

  Access reads(int /*input*/) const override { return Access::kRows; }
  Access writes() const override { return Access::kRows; }
  std::optional<int> overwrites() const override { return 0; }

  Task prepare(const EvalContext& operands) const override {
    const int64_t columns = operands.output().dim(-1);
    const double row_nanoseconds = 15 + target_.pass_nanoseconds(2.0 * static_cast<double>(columns));
    return {name_, [=, this](const EvalContext& c) {
              const Rows input = rows_of(c.input(0));
              const Rows output = rows_of(c.output());
              c.run().for_ranges(c.output().size() / columns, row_nanoseconds, [&](Range rows, int /*seat*/) {
                compute_(c, input.from(rows.begin), output.from(rows.begin), {rows.size(), columns});
              });
            }};
  }

 private:
  const Target& target_;
  std::string name_;
  Compute compute_;
};

/// Over a few classes, as in a detector, vectors are better filled along the other axes.
Wire short_softmax_by_planes(const Softmax& op, const Node& node) {
  constexpr int64_t kShort = 5;
  constexpr int64_t kMany = 256;
  const Wire x = node.input(0);
  if (!is_float_work(node) || op.logarithm || !provably_less(x.dim(op.axis), kShort) ||
      provably_less(product(x.shape()), kMany))
    return {};
  const Wire moved = move_axis(x, op.axis, 0);
  const Wire planes = reshape(moved, {moved.dim(0), product(std::span(moved.shape()).subspan(1))});
  const Wire powers = unary(UnaryKind::kExp, planes - reduce(ReduceKind::kMax, planes, {0}));
  return move_axis(reshape(powers / reduce(ReduceKind::kSum, powers, {0}), moved.shape()), 0, op.axis);
}

Wire softmax_on_last_axis(const Softmax& op, const Node& node) {
  if (!is_float_work(node) || op.axis == node.output().rank() - 1) return {};
  return move_axis(softmax(move_axis(node.input(0), op.axis, -1), -1, op.logarithm), -1, op.axis);
}

Wire top_k_on_last_axis(const TopK& op, const Node& node) {
  const Wire x = node.input(0);
  if (node.is_constant || x.dtype() != DType::kFloat32 || op.axis == x.rank() - 1 || is_arg_extreme(op, node)) {
    return {};
  }
  return move_axis(emit(TopK{x.rank() - 1, op.largest}, {move_axis(x, op.axis, -1), node.input(1)}), -1, op.axis);
}

Wire reduce_neighbours_first(const Reduce& op, const Node& node) {
  // Two means of integers would round twice, and so would two sums of narrow floats.
  const DType dtype = node.output().dtype();
  const bool may_split = is_float(dtype) ? bit_width(dtype) >= 32 : op.kind != ReduceKind::kMean;
  if (node.is_constant || !may_split || are_neighbours(op.axes)) return {};
  const auto gap = std::ranges::adjacent_find(op.axes, [](int a, int b) { return b != a + 1; }) + 1;
  return reduce(op.kind, reduce(op.kind, node.input(0), {op.axes.begin(), gap}), {gap, op.axes.end()});
}

Wire fuse_into_norm(const Binary& op, const Node& node) {
  if (op.kind != BinaryKind::kMultiply && op.kind != BinaryKind::kAdd) return {};
  const size_t place = op.kind == BinaryKind::kMultiply ? 1 : 2;
  for (const int side : {0, 1}) {
    const Wire y = node.input(side);
    const Wire other = node.input(1 - side);
    if (y.op<LayerNorm>() == nullptr || y.uses() != 1 || !is_per_channel(other, y)) continue;
    Wires inputs = y.producer()->inputs;
    if (inputs.size() > place) continue;
    inputs.resize(place);
    inputs.push_back(as_channel_vector(other, y));
    return emit(y.producer()->op, inputs);
  }
  return {};
}

StepPtr layer_norm_step(const LayerNorm& op) {
  const auto compute = [&op](const EvalContext& c, ConstRows input, Rows output, Extent extent) {
    const auto vector = [&](int i) { return c.has(i) ? c.input(i).data<float>() : nullptr; };
    op.target->kernels.normalize(
        {input, output, extent, static_cast<float>(op.normalize.epsilon), op.normalize.centre, vector(1), vector(2)});
  };
  return std::make_unique<RowStep>(*op.target, op.normalize.describe() + " norm", compute);
}

}  // namespace

Type LayerNorm::infer(const InferContext& c) const {
  for (const int vector : {1, 2}) {
    if (c.has(vector)) c.expect_dim(vector, 0, c.tensor(0).dim(-1));
  }
  return normalize.infer(c);
}

void LayerNorm::eval(const EvalContext& c) const {
  if (c.output().size() > 0) layer_norm_step(*this)->prepare(c).run(c);
}

StepPtr make_step(const Target& /*target*/, const LayerNorm& op, const Node& /*node*/) { return layer_norm_step(op); }

StepPtr make_step(const Target& target, const Softmax& op, const Node& node) {
  if (op.axis != node.output().rank() - 1) return nullptr;
  const auto compute = [&](const EvalContext& /*c*/, ConstRows input, Rows output, Extent extent) {
    target.kernels.softmax({.input = input, .output = output, .extent = extent, .logarithm = op.logarithm});
  };
  return std::make_unique<RowStep>(target, "softmax", compute);
}

Rules row_rules(const Target& target) {
  const auto as_layer_norm = [&target](const Node& node) {
    const auto* op = node.op.as<Normalize>();
    return op != nullptr && is_float_work(node) ? emit(LayerNorm{&target, *op}, node.inputs) : Wire();
  };
  return {
      {"tune-norm", as_layer_norm},
      rule("fuse-into-norm", fuse_into_norm),
      rule("short-softmax-by-planes", short_softmax_by_planes),
      rule("softmax-on-last-axis", softmax_on_last_axis),
      rule("top-k-on-last-axis", top_k_on_last_axis),
      rule("reduce-neighbours-first", reduce_neighbours_first),
  };
}

}  // namespace runnel::cpu

// Steps that take each row, or each column, on its own.
#include <algorithm>

#include "cpu/steps.h"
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

/// Over neighbouring axes.
class ReduceStep final : public Step {
 public:
  ReduceStep(const Target& target, const Reduce& op, Reduction reduction)
      : target_(target), op_(op), reduction_(static_cast<size_t>(reduction)) {}

  Task prepare(const EvalContext& operands) const override {
    const Shape& shape = operands.input(0).shape();
    const int64_t outer = shape.slice(0, op_.axes.front()).count();
    const int64_t inner = shape.slice(op_.axes.back() + 1, shape.rank()).count();
    const int64_t size = shape.count() / outer / inner;
    const float factor = op_.kind == ReduceKind::kMean ? 1 / static_cast<float>(size) : 1;

    const auto by_rows = [=, this](const EvalContext& c) {
      c.run().for_ranges(outer, 5 + target_.pass_nanoseconds(static_cast<double>(size)), [&](Range rows, int /*seat*/) {
        target_.kernels.reduce_rows[reduction_]({c.input(0).data<float>() + rows.begin * size, size},
                                                {rows.size(), size}, factor, c.output().data<float>() + rows.begin);
      });
    };
    const auto by_columns = [=, this](const EvalContext& c) {
      constexpr int64_t kBand = 32;
      const int64_t bands = ceil_div(inner, kBand);
      c.run().for_ranges(
          outer * bands, target_.pass_nanoseconds(static_cast<double>(size * kBand)), [&](Range part, int /*seat*/) {
            for (int64_t i = part.begin; i < part.end; ++i) {
              const int64_t first = i % bands * kBand;
              target_.kernels.reduce_columns[reduction_](
                  {c.input(0).data<float>() + i / bands * size * inner + first, inner},
                  {size, std::min(kBand, inner - first)}, factor, c.output().data<float>() + i / bands * inner + first);
            }
          });
    };
    if (size >= kLongColumn && inner >= kWideBand) return {op_.describe(), by_row_groups(outer, size, inner, factor)};
    return inner == 1 ? Task{op_.describe(), by_rows} : Task{op_.describe(), by_columns};
  }

 private:
  static constexpr int64_t kLongColumn = 256;
  static constexpr int64_t kWideBand = 256;

  /// Walking down long columns whose rows lie far apart defeats the prefetcher. This first reduces each group of a few
  /// rows to one, along those rows.
  std::function<void(const EvalContext&)> by_row_groups(int64_t outer, int64_t size, int64_t inner,
                                                        float factor) const {
    return [=, this](const EvalContext& c) {
      constexpr int64_t kGroup = 16;
      const auto reduce = target_.kernels.reduce_columns[reduction_];
      const int64_t groups = ceil_div(size, kGroup);
      auto* partial = c.run().workspace<float>(groups * inner);
      for (int64_t matrix = 0; matrix < outer; ++matrix) {
        const ConstRows input{c.input(0).data<float>() + matrix * size * inner, inner};
        c.run().for_ranges(
            groups, target_.pass_nanoseconds(static_cast<double>(kGroup * inner)), [&](Range part, int /*seat*/) {
              for (int64_t i = part.begin; i < part.end; ++i) {
                reduce(input.from(i * kGroup), {std::min(kGroup, size - i * kGroup), inner}, 1, partial + i * inner);
              }
            });
        reduce({partial, inner}, {groups, inner}, factor, c.output().data<float>() + matrix * inner);
      }
    };
  }

  const Target& target_;
  const Reduce& op_;
  size_t reduction_;
};

bool are_neighbours(const Axes& axes) { return axes.back() - axes.front() + 1 == std::ssize(axes); }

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
  if (node.is_constant || x.dtype() != DType::kFloat32 || op.axis == x.rank() - 1) return {};
  return move_axis(emit(TopK{x.rank() - 1, op.largest}, {move_axis(x, op.axis, -1), node.input(1)}), -1, op.axis);
}

Wire reduce_neighbours_first(const Reduce& op, const Node& node) {
  if (!is_float_work(node) || are_neighbours(op.axes)) return {};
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

StepPtr make_step(const Target& target, const Reduce& op, const Node& /*node*/) {
  if (op.kind == ReduceKind::kProduct || !are_neighbours(op.axes)) return nullptr;
  Reduction reduction = Reduction::kSum;
  if (op.kind == ReduceKind::kMin) reduction = Reduction::kMin;
  if (op.kind == ReduceKind::kMax) reduction = Reduction::kMax;
  return std::make_unique<ReduceStep>(target, op, reduction);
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

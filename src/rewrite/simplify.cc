#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/conv.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/search.h"
#include "ops/views.h"
#include "rewrite/pattern.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// For operators that change nothing when they keep the shape.
Wire drop_if_same_shape(const Node& node) {
  const auto* slice = node.op.as<Slice>();
  const bool qualifies = node.op.as<Reshape>() != nullptr || node.op.as<Broadcast>() != nullptr ||
                         node.op.as<Reduce>() != nullptr || (slice != nullptr && slice->step > 0);
  return qualifies && node.input(0).shape() == node.output().shape() ? node.input(0) : Wire();
}

/// With each size spelled out, a reshape no longer depends on the shape that it starts from.
Wire resolve_zeros(const Reshape& op, const Node& node) {
  const std::optional<Dims>& given = node.input(1).type().contents;
  if (!op.zero_copies || !given || std::ranges::any_of(*given, &Dim::is_unknown)) return {};
  return reshape(node.input(0), node.output().shape());
}

/// Whether a reshape leaves no size to be inferred, and so accepts only one number of elements.
bool states_all_sizes(const Node& reshaping) {
  const std::optional<Dims>& given = reshaping.input(1).type().contents;
  return given && std::ranges::none_of(*given, [](const Dim& size) { return size == -1 || size.is_unknown(); });
}

Wire merge_reshapes(const Reshape& op, const Node& node) {
  const Wire x = node.input(0);
  if (x.op<Reshape>() == nullptr || op.zero_copies) return {};
  const bool checks_at_run_time =
      states_all_sizes(*x.producer()) && product(x.shape()) != product(x.operand(0).shape());
  if (checks_at_run_time && !states_all_sizes(node)) return {};
  return emit(op, {x.operand(0), node.input(1)});
}

Wire merge_transposes(const Transpose& op, const Node& node) {
  const Wire x = node.input(0);
  if (const auto* first = x.op<Transpose>()) return transpose(x.operand(0), permuted(first->order, op.order));
  return transpose(x, op.order);
}

Wire drop_idle_cast(const Cast& op, const Node& node) {
  return node.input(0).dtype() == op.to && !op.saturate ? node.input(0) : Wire();
}

Wire drop_idle_pad(const Pad& /*op*/, const Node& node) {
  return node.input(1).type().contents == Dims(2 * node.input(0).rank(), 0) ? node.input(0) : Wire();
}

Wire drop_empty_parts(const Concat& op, const Node& node) {
  Wires parts = node.inputs;
  std::erase_if(parts, [&](Wire part) { return part.dim(op.axis) == 0; });
  return parts.empty() ? Wire() : concat(parts, op.axis);
}

/// A slice is a view, and so costs nothing.
Wire gather_one_as_slice(const Gather& op, const Node& node) {
  const Wire x = node.input(0);
  const std::optional<double> index = node.input(1).scalar();
  // Gather refuses an index past the end, where a slice would only be empty.
  if (!index || !x.dim(op.axis).is_constant() || std::abs(*index + 0.5) > static_cast<double>(x.dim(op.axis).value())) {
    return {};
  }
  const int64_t position = checked_index(static_cast<int64_t>(*index), x.dim(op.axis).value());
  return reshape(slice(x, op.axis, position, position + 1), node.output().shape());
}

Wire merge_clamps(const Unary& op, const Node& node) {
  const Wire x = node.input(0);
  if (op.kind != kClamp || !is_result_of(x, kClamp)) return {};
  const auto clamp = [&](double bound) { return std::min(std::max(bound, op.alpha), op.beta); };
  return unary(kClamp, x.operand(0), clamp(x.op<Unary>()->alpha), clamp(x.op<Unary>()->beta));
}

/// A window that covers the whole image.
Wire whole_pool_as_reduce(const Pool& op, const Node& node) {
  const Wire x = node.input(0);
  if (!is_float(x.dtype())) return {};
  Axes axes;
  for (const WindowAxis& along : op.window) {
    const int axis = axes.emplace_back(std::ssize(axes) + 1);
    if (x.dim(axis) != along.size || along.dilation != 1 || node.output().dim(axis) != 1) return {};
    if (const WindowAxis fixed = along.resolved(along.size); fixed.pad_before != 0) return {};
  }
  if (op.kind == PoolKind::kMax) return reduce(ReduceKind::kMax, x, axes);
  return reduce(op.kind == PoolKind::kSum ? ReduceKind::kSum : ReduceKind::kMean, x, axes);
}

/// Lowering lets negative indices count from the end, which those that TopK has found never do.
Wire drop_wrap_of_positions(const Select& /*op*/, const Node& node) {
  const Wire test = node.input(0);
  if (!is_result_of(test, kLess) || test.operand(1).scalar() != 0.0 || node.input(2).shape() != node.output().shape()) {
    return {};
  }
  Wire x = test.operand(0);
  const auto keeps_positions = [&] {
    return x.op<Reshape>() != nullptr || (x.op<Cast>() != nullptr && is_index(x.dtype()));
  };
  while (keeps_positions()) x = x.operand(0);
  return x.op<TopK>() != nullptr ? node.input(2) : Wire();
}

Pattern exactly(double value) {
  return Pattern([value](Wire wire) { return wire.scalar() == value; });
}

/// A known tensor with that value throughout.
Pattern filled_with(double value) {
  return Pattern([value](Wire wire) {
    const Tensor* known = wire.type().value.get();
    return known != nullptr && std::ranges::count(widen<double>(*known), value) == known->size();
  });
}

Rule drop_idle_arithmetic() {
  const Pattern x;
  const Pattern one = filled_with(1);
  const Pattern zero = filled_with(0);
  const Pattern idle = Pattern::any_of({x * one, x / one, x + zero, x - zero, binary(kPower, x, one)});
  return rule("drop-idle-arithmetic", idle,
              [=](const Match& m) { return m[x].shape() == m[idle].shape() ? m[x] : Wire(); });
}

Rule bound_as_clamp(BinaryKind kind) {
  const Pattern x;
  const Pattern bound = any_scalar();
  return rule("bound-as-clamp", binary(kind, x, bound), [=](const Match& m) {
    const double value = *m[bound].scalar();
    if (!is_float(m[x].dtype()) || std::isnan(value)) return Wire();
    return kind == kMax ? unary(kClamp, m[x], value, HUGE_VAL) : unary(kClamp, m[x], -HUGE_VAL, value);
  });
}

}  // namespace

Rules simplifying_rules() {
  const Pattern x;
  const Pattern real([](Wire wire) { return is_float(wire.dtype()); });
  const Pattern one = exactly(1);
  return {
      {"drop-idle-view", drop_if_same_shape},
      rule("resolve-zeros", resolve_zeros),
      rule("merge-reshapes", merge_reshapes),
      rule("merge-transposes", merge_transposes),
      rule("drop-idle-cast", drop_idle_cast),
      rule("drop-idle-pad", drop_idle_pad),
      rule("drop-empty-parts", drop_empty_parts),
      rule("gather-one-as-slice", gather_one_as_slice),
      rule("merge-clamps", merge_clamps),
      rule("whole-pool-as-reduce", whole_pool_as_reduce),
      rule("drop-wrap-of-positions", drop_wrap_of_positions),
      bound_as_clamp(kMin),
      bound_as_clamp(kMax),
      drop_idle_arithmetic(),
      rule("square", binary(kPower, x, exactly(2)), [=](const Match& m) { return m[x] * m[x]; }),
      rule("cube", binary(kPower, x, exactly(3)), [=](const Match& m) { return m[x] * m[x] * m[x]; }),
      rule("square-root", binary(kPower, real, exactly(0.5)), [=](const Match& m) { return unary(kSqrt, m[real]); }),
      rule("reciprocal", one / real, [=](const Match& m) { return unary(kReciprocal, m[real]); }),
  };
}

}  // namespace runnel

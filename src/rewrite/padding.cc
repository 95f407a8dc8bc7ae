#include "base/elements.h"
#include "ops/movement.h"
#include "ops/views.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

/// One border along one axis: the constant, or a view of the tensor's own edge. Null where the axis may be too short.
Wire border(const Pad& op, Wire x, Wire constant, int axis, int64_t width, bool is_before) {
  using enum Pad::Mode;
  Dims shape = x.shape();
  shape[axis] = width;
  if (op.mode == kConstant) return broadcast_to(reshape(constant, {}), shape);

  const Dim& size = x.dim(axis);
  if (!provably_less(op.mode == kEdge ? 0 : width, size)) return {};
  const auto end_of_axis = [&](bool at_start, int64_t skipped, int64_t count) {
    const Dim first = at_start ? Dim(skipped) : size - skipped - count;
    return slice(x, axis, first, first + count);
  };
  if (op.mode == kEdge) return broadcast_to(end_of_axis(is_before, 0, 1), shape);
  if (op.mode == kWrap) return end_of_axis(!is_before, 0, width);
  return slice(end_of_axis(is_before, op.mode == kReflect ? 1 : 0, width), axis, -1, INT64_MIN, -1);
}

Wire concatenate_borders(const Pad& op, const Node& node) {
  if (node.is_constant || !node.input(1).type().value) return {};
  const std::vector<int64_t> widths = widen<int64_t>(*node.input(1).type().value);
  Wire x = node.input(0);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    Wires parts = {x};
    for (const bool is_before : {true, false}) {
      const int64_t width = widths[is_before ? axis : x.rank() + axis];
      if (width == 0) continue;
      const Wire part = width > 0 ? border(op, x, node.input(2), axis, width, is_before) : Wire();
      if (!part) return {};
      parts.insert(is_before ? parts.begin() : parts.end(), part);
    }
    x = concat(parts, axis);
  }
  return x;
}

}  // namespace

Rule pad_as_concat() { return rule("pad-as-concat", concatenate_borders); }

}  // namespace runnel

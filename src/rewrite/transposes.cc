#include <algorithm>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/search.h"
#include "rewrite/caches.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

/// Whether a transpose leaves the elements in the order that they had.
bool moves_nothing(const Dims& shape, Axes order) {
  std::erase_if(order, [&](int axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(order);
}

/// `transpose(x, order)`, merged with a transpose that made `x`.
Wire retranspose(Wire x, const Axes& order) {
  const auto* first = x.op<Transpose>();
  return first != nullptr ? transpose(x.operand(0), permuted(first->order, order)) : transpose(x, order);
}

bool is_free(Wire x) {
  const auto* op = x.op<Transpose>();
  return op == nullptr || x.is_constant() || moves_nothing(x.operand(0).shape(), op->order);
}

/// Whether that is the order which lowering puts after a convolution in two or more dimensions.
bool puts_channels_first(const Axes& order) {
  Axes expected = identity_order(static_cast<int>(order.size()));
  if (expected.size() < 4) return false;
  std::rotate(expected.begin() + 1, expected.end() - 1, expected.end());
  return order == expected;
}

/// Tries to undo one input's transpose on all inputs, and calls `make` with those and the order.
Wire sink_through_all(const Node& node, FunctionRef<Wire(const Wires&, const Axes&)> make) {
  for (const Wire& leader : node.inputs) {
    const auto* op = leader.op<Transpose>();
    if (op == nullptr || leader.is_constant() || leader.rank() != node.output().rank()) continue;
    Wires inputs;
    for (const Wire& input : node.inputs) {
      const bool is_number = input.rank() == 0;
      inputs.push_back(is_number ? input : retranspose(with_rank(input, leader.rank()), inverse_order(op->order)));
    }
    // Between convolutions, one new transpose is better than one before this node and another after it.
    const bool is_worthwhile =
        std::ranges::all_of(inputs, is_free) || (puts_channels_first(op->order) && !is_free(leader));
    if (is_worthwhile) return transpose(make(inputs, op->order), op->order);
  }
  return {};
}

Wire sink_through_elementwise(const Node& node) {
  if (!is_one_of<Unary, Binary, Select, Cast, Quantize, Dequantize, Requantize, FlipSign>(node.op)) return {};
  return sink_through_all(node, [&](const Wires& inputs, const Axes& /*order*/) { return emit(node.op, inputs); });
}

Wire sink_through_concat(const Concat& op, const Node& node) {
  if (extends_cache(node)) return {};
  return sink_through_all(node, [&](const Wires& inputs, const Axes& order) { return concat(inputs, order[op.axis]); });
}

/// The operator and its other inputs, as they must be to work before the transpose. False if they cannot.
using Remap = bool (*)(Op& op, Wires& inputs, const Axes& order);

template <class T>
bool remap_axis(Op& op, Wires& /*inputs*/, const Axes& order) {
  T moved = *op.as<T>();
  moved.axis = order[moved.axis];
  op = moved;
  return true;
}

template <class T>
bool remap_axes(Op& op, Wires& /*inputs*/, const Axes& order) {
  T moved = *op.as<T>();
  moved.axes = permuted(order, moved.axes);
  if constexpr (std::same_as<T, Reduce>) std::ranges::sort(moved.axes);
  op = moved;
  return true;
}

bool remap_gather(Op& op, Wires& inputs, const Axes& order) {
  return inputs[1].rank() == 1 && remap_axis<Gather>(op, inputs, order);
}

bool remap_pad(Op& /*op*/, Wires& inputs, const Axes& order) {
  std::vector<int64_t> positions;
  for (const int64_t half : {int64_t{0}, std::ssize(order)}) {
    for (const int axis : inverse_order(order)) positions.push_back(half + axis);
  }
  const Dim count = std::ssize(positions);
  inputs[1] = gather(reshape(inputs[1], {count}), inputs[1].graph().sizes(dims_of(positions)), 0);
  return true;
}

/// For operators that work on their first input along stated axes, and keep its rank.
template <class T>
Rule sink_through(Remap remap) {
  return {"sink-transpose", [remap](const Node& node) {
            const Wire x = node.input(0);
            if (node.op.as<T>() == nullptr || x.op<Transpose>() == nullptr || x.is_constant()) return Wire();
            const Axes& order = x.op<Transpose>()->order;
            Op op = node.op;
            Wires inputs = node.inputs;
            inputs[0] = x.operand(0);
            return remap(op, inputs, order) ? transpose(emit(op, inputs), order) : Wire();
          }};
}

/// Axes before and after a reshape that hold the same elements. Axes of size 1 are in none.
struct AxisGroup {
  Axes before;
  Axes after;
};

std::optional<std::vector<AxisGroup>> group_axes(const Dims& before, const Dims& after) {
  const auto long_axes = [](const Dims& shape) {
    Axes axes = identity_order(static_cast<int>(shape.size()));
    std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
    return axes;
  };
  Axes from = long_axes(before);
  Axes to = long_axes(after);
  std::vector<AxisGroup> groups;
  const auto take_shortest_group = [&] {
    for (int i = 1; i <= std::ssize(from); ++i) {
      for (int j = 1; j <= std::ssize(to); ++j) {
        const AxisGroup group{{from.begin(), from.begin() + i}, {to.begin(), to.begin() + j}};
        if (product(permuted(before, group.before)) != product(permuted(after, group.after))) continue;
        groups.push_back(group);
        from.erase(from.begin(), from.begin() + i);
        to.erase(to.begin(), to.begin() + j);
        return true;
      }
    }
    return false;
  };
  while (!from.empty() || !to.empty()) {
    if (!take_shortest_group()) return std::nullopt;
  }
  return groups;
}

/// Where an axis of [batch, channels, spatial...] would stand in a channels-last image. `axes` has all the earlier
/// ones.
Axes::const_iterator channels_last_place(const Axes& axes, int axis) {
  if (axis == 0) return axes.begin();
  if (axis == 1) return axes.end();
  return std::ranges::find(axes, axis == 2 ? 0 : axis - 1) + 1;
}

/// Possible where the axes that the reshape joins were neighbours before the transpose too.
Wire sink_through_reshape(const Reshape& /*op*/, const Node& node) {
  const Wire x = node.input(0);
  if (x.op<Transpose>() == nullptr || x.is_constant()) return {};
  const Axes& order = x.op<Transpose>()->order;
  const Dims& shape = node.output().shape();
  std::optional<std::vector<AxisGroup>> groups = group_axes(x.shape(), shape);
  if (!groups) return {};
  std::ranges::sort(*groups, {}, [&](const AxisGroup& group) { return order[group.before[0]]; });

  Axes source_axes;
  Axes new_axes;  // The result's axes in the order in which the source holds them.
  for (const AxisGroup& group : *groups) {
    for (const int axis : group.before) source_axes.push_back(order[axis]);
    new_axes.insert(new_axes.end(), group.after.begin(), group.after.end());
  }
  if (!std::ranges::is_sorted(source_axes)) return {};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) new_axes.insert(channels_last_place(new_axes, axis), axis);
  }
  return transpose(reshape(x.operand(0), permuted(shape, new_axes)), inverse_order(new_axes));
}

Wire trivial_transpose_as_reshape(const Transpose& op, const Node& node) {
  return moves_nothing(node.input(0).shape(), op.order) ? reshape(node.input(0), node.output().shape()) : Wire();
}

}  // namespace

Rules transposing_rules() {
  return {
      {"sink-transpose", sink_through_elementwise},
      rule("sink-transpose", sink_through_concat),
      rule("sink-transpose", sink_through_reshape),
      sink_through<Slice>(remap_axis<Slice>),
      sink_through<Softmax>(remap_axis<Softmax>),
      sink_through<TopK>(remap_axis<TopK>),
      sink_through<Reduce>(remap_axes<Reduce>),
      sink_through<Resize>(remap_axes<Resize>),
      sink_through<Gather>(remap_gather),
      sink_through<Pad>(remap_pad),
      sink_through<Recode>([](Op&, Wires&, const Axes&) { return true; }),
  };
}

Rule reshape_trivial_transposes() { return rule("transpose-as-reshape", trivial_transpose_as_reshape); }

}  // namespace runnel

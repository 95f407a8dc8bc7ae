// Operators that join, cut and pad tensors.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Wire lower_concat(const Call& call) {
  Wires parts;
  for (int i = 0; i < call.input_count(); ++i) parts.push_back(call.input(i));
  return concat(parts, call.axis("axis", 1, call.input(0).rank()));
}

Dims split_sizes(const Call& call, const Dim& whole) {
  if (call.has_input(1)) return call.sizes(1);
  if (call.has("split")) return dims_of(call.integers("split"));
  const int count = call.output_count();
  require(count >= 1 && call.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  Dims sizes(count, call.has("num_outputs") ? ceil_div(whole, count) : floor_div(whole, count));
  if (call.has("num_outputs")) sizes.back() = whole - sizes[0] * (count - 1);
  return sizes;
}

Wires lower_split(const Call& call) {
  const Wire x = call.input(0);
  const int axis = call.axis("axis", 0, x.rank());
  return split_by_sizes(x, axis, split_sizes(call, x.dim(axis)));
}

Wire lower_slice(const Call& call) {
  const auto bounds = [&](int input, std::string_view attribute) {
    return call.has_input(input) ? flatten(call.sized_input(input))
                                 : integer_list(call.graph(), call.get<std::vector<int64_t>>(attribute));
  };
  const Wire starts = bounds(1, "starts");
  const Wire ends = bounds(2, "ends");
  const int64_t count = starts.dim(0).value();
  Wire x = call.input(0);
  require(count <= x.rank(), "there are {} starts for {} axes", count, x.rank());
  const Axes axes = call.axes("axes", 3).value_or(identity_order(static_cast<int>(count)));
  const std::vector<int64_t> steps = call.has_input(4) ? call.constant_integers(4) : std::vector<int64_t>(count, 1);
  require(ends.dim(0) == count && std::ssize(axes) == count && std::ssize(steps) == count,
          "the starts, ends, axes and steps differ in number");
  checked_axes(axes, x.rank());
  for (int64_t i = 0; i < count; ++i) {
    x = emit(Slice{checked_axis(axes[i], x.rank()), steps[i]}, {x, element(starts, i), element(ends, i)});
  }
  return x;
}

/// Spreads the amounts given for some axes over all of them.
Wire amounts_for_all_axes(Wire amounts, const Axes& axes, int rank) {
  const int64_t count = std::ssize(axes);
  require(amounts.shape() == Dims{2 * count}, "{} axes need {} amounts", count, 2 * count);
  checked_axes(axes, rank);
  std::vector<int64_t> picks(int64_t{2} * rank, 2 * count);  // The zero that is appended.
  for (int64_t i = 0; i < count; ++i) {
    picks[checked_axis(axes[i], rank)] = i;
    picks[rank + checked_axis(axes[i], rank)] = count + i;
  }
  return gather(pad_axis(amounts, 0, 0, 1), integer_list(amounts.graph(), picks), 0);
}

Wire lower_pad(const Call& call) {
  using enum Pad::Mode;
  Graph& graph = call.graph();
  const Wire x = call.input(0);
  const Pad op{call.choice<Pad::Mode>(
      "mode", {{"constant", kConstant}, {"edge", kEdge}, {"reflect", kReflect}, {"wrap", kWrap}})};
  Wire amounts = call.has_input(1) ? flatten(call.sized_input(1))
                                   : integer_list(graph, call.integers("pads", call.integers("paddings")));
  if (const std::optional<Axes> axes = call.axes("axes", 3)) amounts = amounts_for_all_axes(amounts, *axes, x.rank());
  Wire value = call.has("value") ? scalar_like(x, call.real("value", 0)) : zeros(graph, x.dtype(), {});
  if (call.has_input(2) && product(call.input(2).shape()) != 0) value = as_scalar(call.input(2));
  return emit(op, {x, amounts, value});
}

Wire lower_center_crop_pad(const Call& call) {
  Wire x = call.input(0);
  const Dims sizes = call.sizes(1);
  const Axes axes = call.has("axes") ? to_axes(call.integers("axes")) : identity_order(x.rank());
  require(sizes.size() == axes.size(), "there are {} sizes for {} axes", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.dim(checked_axis(axes[i], x.rank()));
    const Dim before = floor_div(max(growth, 0), 2) - floor_div(max(0 - growth, 0), 2);
    x = pad_axis(x, axes[i], before, growth - before);
  }
  return x;
}

Wire lower_trilu(const Call& call) {
  const Wire x = call.input(0);
  expect_rank_at_least(x, 2, "the input");
  const Wire diagonal = positions(x, -1) - positions(x, -2);
  const Wire k = call.has_input(1) ? as_scalar(call.input(1)) : call.graph().size(0);
  const Wire kept = call.flag("upper", true) ? at_most(k, diagonal) : at_most(diagonal, k);
  return select(kept, x, zeros(call.graph(), x.dtype(), {}));
}

}  // namespace

OperatorTable movement_operators() {
  return {
      {"CenterCropPad", lower_center_crop_pad},
      {"Concat", lower_concat},
      {"Pad", lower_pad},
      {"Slice", lower_slice},
      {"Split", lower_split},
      {"Trilu", lower_trilu},
  };
}

}  // namespace runnel::onnx

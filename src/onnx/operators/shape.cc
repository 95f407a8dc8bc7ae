// Operators that report a tensor's shape, or give its elements another.
#include <algorithm>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Wire lower_shape(const Call& call) {
  const Wire x = call.input(0);
  const auto bound = [&](std::string_view attribute, int64_t fallback) {
    const int64_t given = call.integer(attribute, fallback);
    return static_cast<int>(std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank()));
  };
  const int start = bound("start", 0);
  return call.graph().sizes(dims(x, start, std::max(start, bound("end", x.rank()))));
}

Wire lower_reshape(const Call& call) {
  const Wire shape = call.has_input(1) ? call.sized_input(1) : integer_list(call.graph(), call.integers("shape"));
  return emit(Reshape{.zero_copies = !call.flag("allowzero")}, {call.input(0), shape});
}

Wire lower_flatten(const Call& call) {
  const Wire x = call.input(0);
  return flatten(x, call.integer("axis", 1) == x.rank() ? x.rank() : call.axis("axis", 1, x.rank()));
}

Wire lower_squeeze(const Call& call) {
  const Axes axes = call.axes("axes", 1).value_or(Axes());
  if (!axes.empty()) return squeeze(call.input(0), axes);
  Dims shape = call.sized_input(0).shape();
  std::erase(shape, Dim(1));
  return reshape(call.input(0), shape);
}

Wire lower_unsqueeze(const Call& call) {
  const std::optional<Axes> axes = call.axes("axes", 1);
  require(axes.has_value(), "the axes are missing");
  return unsqueeze(call.input(0), axes.value_or(Axes()));
}

Wire lower_transpose(const Call& call) {
  Axes order = identity_order(call.input(0).rank());
  std::ranges::reverse(order);
  return transpose(call.input(0), call.has("perm") ? to_axes(call.integers("perm")) : order);
}

Wire lower_tile(const Call& call) {
  Wire x = call.input(0);
  if (call.has_input(2)) {  // Opset 1 tiles one axis.
    return repeat_all(x, checked_axis(call.constant_integer(2), x.rank()), as_size(call.input(1)));
  }
  const Dims repeats = call.sizes(1);
  require(std::ssize(repeats) == x.rank(), "there are {} repeats for {} axes", repeats.size(), x.rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) x = repeat_all(x, axis, repeats[axis]);
  return x;
}

/// The side of a block of pixels, and whether the channel varies faster than the position within a block.
std::pair<Dim, bool> block_layout(const Call& call) {
  expect_rank(call.input(0), 4, "the input");
  const int64_t block = checked_count(call.get<int64_t>("blocksize"), "the block size");
  return {block, call.choice<bool>("mode", {{"DCR", true}, {"CRD", false}})};
}

Wire lower_depth_to_space(const Call& call) {
  const auto [block, channels_inside] = block_layout(call);
  const Wire x = call.input(0);
  const Dim channels = floor_div(x.dim(1), block * block);
  const Wire blocks = channels_inside ? transpose(split_axis(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2})
                                      : transpose(split_axis(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Wire lower_space_to_depth(const Call& call) {
  const auto [block, channels_inside] = block_layout(call);
  const Wire x = call.input(0);
  const Wire blocks =
      reshape(x, {x.dim(0), x.dim(1), floor_div(x.dim(2), block), block, floor_div(x.dim(3), block), block});
  return join_axes(transpose(blocks, channels_inside ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4}), 1, 3);
}

}  // namespace

OperatorTable shape_operators() {
  return {
      {"DepthToSpace", lower_depth_to_space},
      {"Expand", [](const Call& call) { return emit(Broadcast{}, {call.input(0), call.sized_input(1)}); }},
      {"Flatten", lower_flatten},
      {"Reshape", lower_reshape},
      {"Shape", lower_shape},
      {"Size", [](const Call& call) { return call.graph().size(product(call.input(0).shape())); }},
      {"SpaceToDepth", lower_space_to_depth},
      {"Squeeze", lower_squeeze},
      {"Tile", lower_tile},
      {"Transpose", lower_transpose},
      {"Unsqueeze", lower_unsqueeze},
  };
}

}  // namespace runnel::onnx

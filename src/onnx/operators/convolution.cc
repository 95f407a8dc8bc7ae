// Convolutions.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/windows.h"
#include "ops/conv.h"
#include "ops/sample.h"

namespace runnel::onnx {
namespace {

Wire add_bias(Wire channels_last_image, Wire bias) {
  if (!bias) return channels_last_image;
  const Dim& count = channels_last_image.dim(-1);
  require(!differ(product(bias.shape()), count), "{} filters cannot have the bias {}", count, bias.type());
  return channels_last_image + flatten(bias);
}

Wire lower_conv(const Call& call) {
  const Wire y = convolve(call, call.input(0), call.input(1), kernel_of(call, 1));
  return channels_first(add_bias(y, call.optional_input(2)));
}

/// What each pixel adds to the image around it, as [batch, spatial..., window * M]. The filters are [C, M/groups,
/// k...].
Wire transposed_patches(Wire image, Wire filters, int64_t groups) {
  const int spatial = filters.rank() - 2;
  const Dim inputs = floor_div(filters.dim(0), groups);
  const Dim& outputs = filters.dim(1);
  const Dim taps = product(dims(filters, 2, filters.rank()));
  Dims shape(filters.rank(), 1);
  shape.front() = taps * outputs * groups;
  shape.back() = inputs;
  const Wire pointwise = reshape(transpose(reshape(filters, {groups, inputs, outputs, taps}), {0, 3, 2, 1}), shape);
  const Wire patches = emit(Conv{Window(spatial), groups}, {channels_last(image), pointwise});
  if (groups == 1) return patches;
  return join_axes(swap_axes(split_axis(patches, -1, {groups, taps, outputs}), -3, -2), -3, 3);
}

Wire lower_conv_transpose(const Call& call) {
  using enum WindowAxis::Padding;
  Window window = read_window(call, kernel_of(call, 1));
  const int64_t rank = std::ssize(window);
  const Wire x = call.input(0);
  expect_rank(x, call.input(1).rank(), "the image");
  const std::vector<int64_t> extra = call.integers("output_padding", std::vector<int64_t>(rank));
  const std::vector<int64_t> stated = call.integers("output_shape");
  require(std::ssize(extra) == rank && (stated.empty() || std::ssize(stated) >= rank),
          "output_padding and output_shape must have {} values", rank);

  Dims sizes;
  for (int axis = 0; axis < rank; ++axis) {
    WindowAxis& along = window[axis];
    require(extra[axis] >= 0 && extra[axis] <= INT32_MAX, "the output padding cannot be {}", extra[axis]);
    const Dim full = (x.dim(axis + 2) - 1) * along.stride + extra[axis] + along.span();
    if (stated.empty() && along.padding == kExplicit) {
      sizes.push_back(full - along.pad_before - along.pad_after);
    } else {
      sizes.push_back(stated.empty() ? x.dim(axis + 2) * along.stride
                                     : Dim(checked_count(stated[stated.size() - rank + axis], "an output size")));
      const Dim cut = max(full - sizes.back(), 0);
      if (!cut.is_constant()) call.sized_input(0);
      along.pad_before = along.padding == kSameUpper ? cut.value() / 2 : cut.value() - cut.value() / 2;
    }
    along.pad_after = 0;
    along.padding = kExplicit;
  }
  const Wire patches = transposed_patches(x, call.input(1), group_count(call));
  const Wire y = emit(OverlapAdd{window}, {patches, call.graph().sizes(sizes)});
  return channels_first(add_bias(y, call.optional_input(2)));
}

Wire lower_col2im(const Call& call) {
  const Wire columns = call.input(0);
  expect_rank(columns, 3, "the input");
  const Window window = read_window(call, call.constant_integers(2));
  const Dims sizes = call.sizes(1);
  const Dim taps = window_shape(window).count();
  const Dim channels = floor_div(columns.dim(1), taps);
  const Dims grid = windowed_shape(window, joined(joined({columns.dim(0)}, sizes), {channels}), channels * taps);
  const Wire patches = reshape(transpose(split_axis(columns, 1, {channels, taps}), {0, 3, 2, 1}), grid);
  return channels_first(emit(OverlapAdd{window}, {patches, call.graph().sizes(sizes)}));
}

/// Where each tap of each window would read without offsets, as [spatial..., taps, axes].
Wire regular_taps(Graph& graph, const Window& window, const Dims& grid) {
  const int rank = static_cast<int>(window.size());
  const Dims shape = joined(grid, dims_of(window_shape(window)));
  Wires coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& w = window[axis];
    const Wire starts =
        along(iota(graph, grid[axis]), axis, 2 * rank) * graph.size(w.stride) - graph.size(w.pad_before);
    const Wire taps = along(iota(graph, w.size), rank + axis, 2 * rank) * graph.size(w.dilation);
    coordinates.push_back(broadcast_to(starts + taps, shape));
  }
  return join_axes(stack(coordinates, -1), rank, rank);
}

Wire lower_deform_conv(const Call& call) {
  const Window window = read_window(call, kernel_of(call, 1));
  const int64_t rank = std::ssize(window);
  const Wire x = call.input(0);
  const Wire filters = call.input(1);
  const int64_t offset_groups = checked_count(call.integer("offset_group", 1), "the number of offset groups");
  const Dims shape = windowed_shape(window, channels_last(x).shape(), filters.dim(0));
  const Dims grid(shape.begin() + 1, shape.end() - 1);
  const Dim images = x.dim(0) * offset_groups;
  const Dim pixels = product(grid);
  const Dim taps = window_shape(window).count();
  const Dim channels = floor_div(x.dim(1), offset_groups);

  // Each group of channels with offsets of its own is sampled as an image of its own.
  const Wire offsets = transpose(reshape(call.input(2), {images, taps, rank, pixels}), {0, 3, 1, 2});
  const Wire points = offsets + reshape(cast_like(regular_taps(call.graph(), window, grid), x), {pixels, taps, rank});
  const Wire image = channels_last(reshape(x, joined({images, channels}, dims(x, 2, x.rank()))));
  Wire samples =
      reshape(emit(Sample{}, {image, join_axes(points, 1, 2)}), {x.dim(0), offset_groups, pixels, taps, channels});
  if (call.has_input(4)) {
    samples = samples * swap_axes(reshape(call.input(4), {x.dim(0), offset_groups, taps, pixels, 1}), 2, 3);
  }

  const Wire patches = reshape(transpose(samples, {0, 2, 1, 4, 3}), {x.dim(0), pixels, x.dim(1) * taps});
  const Wire y = emit(Conv{Window(1), group_count(call)}, {patches, unsqueeze(flatten(filters, 1), {1})});
  return channels_first(add_bias(reshape(y, shape), call.optional_input(3)));
}

Results lower_causal_conv_with_state(const Call& call) {
  const Wire x = call.input(0);
  expect_rank(x, 3, "the input");
  expect_rank(call.input(1), 3, "the filters");
  const WindowAxis window{.size = checked_count(call.fixed_dim(1, 2), "the kernel's size"),
                          .dilation = checked_count(call.integer("dilation", 1), "the dilation")};
  const Dim history = window.span() - 1;
  const Wire all = call.has_input(3) ? concat({call.input(3), x}, 2) : pad_axis(x, 2, history, 0);
  require(!differ(all.dim(2), x.dim(2) + history), "the state must hold {} steps", history);
  const Wire state = slice(all, 2, x.dim(2), x.dim(2) + history);
  // With no new steps the window would not fit, so it gets one to work on.
  const Wire steps = pad_axis(all, 2, 0, max(1 - x.dim(2), 0));
  Wire y = emit(Conv{{window}, call.fixed_dim(1, 0)}, {channels_last(steps), channels_last(call.input(1))});
  y = add_bias(slice(y, 1, 0, x.dim(2)), call.optional_input(2));
  if (call.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = unary(UnaryKind::kSwish, y, 1);
  }
  return {channels_first(y), state};
}

}  // namespace

OperatorTable convolution_operators() {
  return {
      {"CausalConvWithState", in_float32(lower_causal_conv_with_state)},
      {"Col2Im", lower_col2im},
      {"Conv", in_float32(lower_conv)},
      {"ConvTranspose", in_float32(lower_conv_transpose)},
      {"DeformConv", in_float32(lower_deform_conv)},
  };
}

}  // namespace runnel::onnx

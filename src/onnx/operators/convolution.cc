// Convolutions.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/windows.h"
#include "ops/conv.h"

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
  require(groups >= 1, "there cannot be {} groups", groups);
  const int spatial = filters.rank() - 2;
  const Dim inputs = floor_div(filters.dim(0), groups);
  const Dim outputs = filters.dim(1);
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
    const Dim full = (x.dim(axis + 2) - 1) * along.stride + extra[axis] + along.span();
    if (stated.empty() && along.padding == kExplicit) {
      sizes.push_back(full - along.pad_before - along.pad_after);
    } else {
      sizes.push_back(stated.empty() ? x.dim(axis + 2) * along.stride : Dim(stated[stated.size() - rank + axis]));
      const Dim cut = max(full - sizes.back(), 0);
      if (!cut.is_constant()) call.sized_input(0);
      along.pad_before = along.padding == kSameUpper ? cut.value() / 2 : cut.value() - cut.value() / 2;
    }
    along.pad_after = 0;
    along.padding = kExplicit;
  }
  const Wire patches = transposed_patches(x, call.input(1), call.integer("group", 1));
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

}  // namespace

OperatorTable convolution_operators() {
  return {
      {"Col2Im", lower_col2im},
      {"Conv", in_float32(lower_conv)},
      {"ConvTranspose", in_float32(lower_conv_transpose)},
  };
}

}  // namespace runnel::onnx

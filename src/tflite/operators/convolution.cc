// Convolutions.
#include <algorithm>

#include "tflite/codes.h"
#include "tflite/operator_table.h"
#include "tflite/operators/window.h"

namespace runnel::tflite {
namespace {

const Integers kImageAxes = {1, 2, 3};

/// `order` takes the filters' axes to ONNX's.
Expr convolve(const Call& call, const Window& window, int64_t groups, const Integers& order) {
  const Attributes attributes = joined(window.attributes(), {{"group", groups}});
  const Expr x = channels_first(call.real(0), window.rank());
  return channels_last(node("Conv", {x, real_filters(call, 1, order, 0), real_bias(call, 2, 0, 1)}, attributes),
                       window.rank());
}

Expr convolve_hybrid(const Call& call, const Window& window, int64_t groups, const Integers& order, bool asymmetric) {
  const Codes x = Codes::dynamic(call.input(0), kImageAxes, asymmetric);
  const Codes filters = symmetric_weights(call, 1);
  const Expr sums = node("ConvInteger", {channels_first(x.values), transpose(filters.values, order), x.zero_point},
                         joined(window.attributes(), {{"group", groups}}));
  return biased(scale_sums(channels_last(sums), x.scale, filters.scale), call.optional_real(2));
}

/// The last size that the file states for an image or for filters, or `fallback`.
int64_t channels_of(const Call& call, int input, int64_t fallback) {
  return call.rank(input) == 4 && call.input_tensor(input).shape[3] > 0 ? call.input_tensor(input).shape[3] : fallback;
}

Expr conv_2d(const Call& call) {
  const auto& options = call.options<schema::Conv2DOptions>();
  const int64_t per_group = channels_of(call, 1, INT32_MAX);
  const int64_t groups = std::max<int64_t>(channels_of(call, 0, per_group) / per_group, 1);
  const Integers order = {0, 3, 1, 2};
  if (!is_hybrid(call, 0, 1)) {
    return call.result(convolve(call, Window::of(options), groups, order), options.activation());
  }
  const std::vector<float>& scales = call.input_tensor(1).quantization.scale;
  const bool is_per_channel = std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return call.result(convolve_hybrid(call, Window::of(options), groups, order, is_per_channel), options.activation());
}

Expr depthwise_conv_2d(const Call& call) {
  const auto& options = call.options<schema::DepthwiseConv2DOptions>();
  const int64_t groups = channels_of(call, 0, channels_of(call, 1, 1) / std::max(options.depth_multiplier(), 1));
  const Window window = Window::of(options);
  const Integers order = {3, 0, 1, 2};
  const Expr y = is_hybrid(call, 0, 1) ? convolve_hybrid(call, window, groups, order, /*asymmetric=*/true)
                                       : convolve(call, window, groups, order);
  return call.result(y, options.activation());
}

Expr conv_3d(const Call& call) {
  const auto& options = call.options<schema::Conv3DOptions>();
  return call.result(convolve(call, Window::of(options), 1, {4, 3, 0, 1, 2}), options.activation());
}

/// With every pixel that the filters reach.
Expr convolve_transposed_fully(const Expr& x, const Expr& filters, const Expr& bias, Window window) {
  window.pads_to_same = false;
  return channels_last(node("ConvTranspose", {channels_first(x, window.rank()), filters, bias}, window.attributes()),
                       window.rank());
}

/// The inputs are the output's shape, the filters, the image and the bias.
Expr convolve_transposed(const Call& call, const Window& window, const Integers& order) {
  const int rank = window.rank();
  const Expr x =
      is_hybrid(call, 2, 1) ? Codes::dynamic(call.input(2), kImageAxes, /*asymmetric=*/true).real() : call.real(2);
  const Expr filters = real_filters(call, 1, order, 1);
  const Expr bias = real_bias(call, 3, 2, 1);
  if (call.is_stored(0)) {
    const Integers shape = call.integers(0);
    require(std::ssize(shape) == rank, "the output's shape must have {} sizes, but has {}", rank, shape.size());
    const Attributes attributes =
        joined(window.attributes(), {{"output_shape", Integers(shape.begin() + 1, shape.end() - 1)}});
    return channels_last(node("ConvTranspose", {channels_first(x, rank), filters, bias}, attributes), rank);
  }
  const Integers axes = count_up(1, rank - 1);
  const Expr sizes = gather(call.sizes(0), call.list(axes));
  const Expr span = (sizes_of(filters, count_up(2, rank)) - 1) * call.list(window.dilations) + 1;
  const Expr cut = window.total_padding(sizes, span) / 2;
  const Expr full = convolve_transposed_fully(x, filters, {}, window);
  return biased(pad(full, axes, 0 - cut, sizes + cut - sizes_of(full, axes)), bias);
}

Expr transpose_conv(const Call& call) {
  const auto& options = call.options<schema::TransposeConvOptions>();
  return call.result(convolve_transposed(call, Window::of(options), {3, 0, 1, 2}), options.activation());
}

Expr conv_3d_transpose(const Call& call) {
  const auto& options = call.options<schema::Conv3DOptions>();
  return call.result(convolve_transposed(call, Window::of(options), {4, 3, 0, 1, 2}), options.activation());
}

/// It crops as much as SAME would pad the input, rather than the output.
Expr mediapipe_transpose_conv(const Call& call) {
  const Window window = Window::of_mediapipe(mediapipe_options<3>(call));
  const Expr x = call.input(0);
  Expr full = convolve_transposed_fully(x, transpose(call.input(1), {3, 0, 1, 2}), call.input(2), window);
  if (!window.pads_to_same) return full;
  const Expr cut = window.total_padding(sizes_of(x, {1, 2}), sizes_of(call.input(1), {1, 2}));
  return pad(full, {1, 2}, 0 - cut / 2, cut / 2 - cut);
}

}  // namespace

OperatorTable convolution_operators() {
  return {
      {"CONV_2D", conv_2d},
      {"CONV_3D", conv_3d},
      {"CONV_3D_TRANSPOSE", conv_3d_transpose},
      {"CUSTOM Convolution2DTransposeBias", mediapipe_transpose_conv},
      {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
      {"TRANSPOSE_CONV", transpose_conv},
  };
}

}  // namespace runnel::tflite

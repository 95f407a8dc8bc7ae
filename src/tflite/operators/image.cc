// Pools and resizing.
#include "tflite/codes.h"
#include "tflite/operator_table.h"
#include "tflite/operators/window.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

const Integers kSides = {1, 2};

Expr pool(const Call& call, std::string_view type, const Expr& x) {
  const auto& options = call.options<schema::Pool2DOptions>();
  Attributes attributes =
      joined(Window::of(options).attributes(), {{"kernel_shape", Integers{options.filter_h(), options.filter_w()}}});
  // They are all 1, and ONNX Runtime's quantized pools refuse them.
  std::erase_if(attributes, [](const onnx::Attribute& attribute) { return attribute.name == "dilations"; });
  return channels_last(node(type, {channels_first(x)}, attributes));
}

Translator pooling(std::string_view type) {
  return [type](const Call& call) {
    return call.result(pool(call, type, call.real(0)), call.options<schema::Pool2DOptions>().activation());
  };
}

/// LiteRT averages the bare codes, and rounds halves away from 0. Those are common here, so a scale just under 1 does
/// too.
Expr average_pool(const Call& call) {
  constexpr float kUnderOne = 1 - 0x1p-20F;
  const TensorDef& x = call.input_tensor(0);
  const bool has_activation = call.options<schema::Pool2DOptions>().activation() != schema::Activation::NONE;
  if (is_float(x.dtype) || has_activation || !same_codes(x, call.output_tensor())) {
    return pooling("AveragePool")(call).values[0];
  }
  const TensorDef codes{.dtype = x.dtype, .quantization = {.scale = {1}}};
  const TensorDef rounded{.dtype = x.dtype, .quantization = {.scale = {kUnderOne}}};
  return encode(pool(call, "AveragePool", decode(call.input(0), codes)), rounded);
}

Expr l2_pool(const Call& call) {
  const Expr x = call.real(0);
  return call.result(node("Sqrt", {pool(call, "AveragePool", x * x)}),
                     call.options<schema::Pool2DOptions>().activation());
}

Expr resize_bilinear(const Call& call) {
  const auto& options = call.options<schema::ResizeBilinearOptions>();
  require(!options.align_corners() || !options.half_pixel_centers(), "it cannot both align corners and centre pixels");
  const char* mapping = options.half_pixel_centers() ? "half_pixel" : "asymmetric";
  if (options.align_corners()) mapping = "align_corners";
  return call.result(node("Resize", {call.real(0), {}, {}, call.sizes(1)},
                          {{"mode", "linear"}, {"coordinate_transformation_mode", mapping}, {"axes", kSides}}));
}

/// Which pixel is nearest depends on LiteRT's rounding to float32, so its formula picks them.
Expr resize_nearest_neighbor(const Call& call) {
  const auto& options = call.options<schema::ResizeNearestNeighborOptions>();
  Expr x = call.input(0);
  for (const int64_t axis : {2, 1}) {
    const Expr from = sizes_of(x, {axis});
    const Expr to = gather(call.sizes(1), call.list({axis - 1}));
    const Expr ends = options.align_corners() ? as_int64(greater(to, 1)) : call.list({0});
    const Expr scale = as_float32(from - ends) / as_float32(to - ends);
    const Expr places = (as_float32(iota(to)) + (options.half_pixel_centers() ? 0.5 : 0)) * scale;
    x = gather(x, minimum(as_int64(options.align_corners() ? places + 0.5 : places), from - 1), axis);
  }
  return x;
}

/// The options of MediaPipe's pooling and unpooling, whose indices count positions within a window, as floats.
struct IndexedPool {
  explicit IndexedPool(const std::array<int32_t, 6>& fields)
      : window(Window::of_mediapipe(fields)),
        kernel{fields[4], fields[3]},
        activation(static_cast<schema::Activation>(fields[5])) {}

  /// The row and the column at which the window of each pixel of `pooled` starts.
  Exprs window_starts(const Expr& pooled, const Expr& padding) const {
    Exprs starts;
    for (const int64_t side : {0, 1}) {
      const Expr along = iota(sizes_of(pooled, {side + 1})) * static_cast<double>(window.strides[side]) -
                         gather(padding, pooled.writer->integer(side));
      starts.push_back(unsqueeze(along, count_up(1, 3 - side)));
    }
    return starts;
  }

  Window window;
  Integers kernel;
  schema::Activation activation;
};

Exprs max_pool_with_argmax(const Call& call) {
  constexpr double kSafeFromTruncation = 0.1;
  const IndexedPool pool(mediapipe_options<6>(call));
  const Expr x = call.input(0);
  const Exprs found =
      node("MaxPool", {channels_first(x)}, joined(pool.window.attributes(), {{"kernel_shape", pool.kernel}}), 2);
  const Expr places = channels_last(found[1]);
  const Exprs starts =
      pool.window_starts(places, pool.window.total_padding(sizes_of(x, kSides), call.list(pool.kernel)) / 2);
  const Expr width = sizes_of(x, {2});
  const Expr row = modulo(places / width, sizes_of(x, {1})) - starts[0];
  const Expr index = row * static_cast<double>(pool.kernel[1]) + modulo(places, width) - starts[1];
  return {activate(channels_last(found[0]), pool.activation), as_float32(index) + kSafeFromTruncation};
}

/// Values that fall outside the image go to one more pixel, which is dropped.
Expr max_unpool(const Call& call) {
  const IndexedPool pool(mediapipe_options<6>(call));
  const Expr x = call.input(0);
  const Expr kernel = call.list(pool.kernel);
  const Expr sides = sizes_of(x, kSides) * kernel;
  const Exprs starts = pool.window_starts(
      x, maximum((sizes_of(x, kSides) - 1) * call.list(pool.window.strides) + kernel - sides, 0) / 2);
  const Exprs size = split(sides, 0, 2);
  const Expr index = as_int64(call.input(1));
  const Expr row = starts[0] + index / call.list({pool.kernel[1]});
  const Expr column = starts[1] + modulo(index, call.list({pool.kernel[1]}));
  const Expr is_inside =
      node("And", {greater(minimum(row, column), -1), greater(minimum(size[0] - row, size[1] - column), 0)});
  const Expr area = size[0] * size[1];

  const auto by_pixel = [&](const Expr& count) { return concat({sizes_of(x, {0}), count, sizes_of(x, {3})}); };
  const Expr listed = by_pixel(sizes_of(x, {1}) * sizes_of(x, {2}));
  const Expr places = reshape(where(is_inside, row * size[1] + column, area), listed);
  const Expr pixels = node("ScatterElements",
                           {expand(scalar_like(x, 0), by_pixel(area + 1)), places, reshape(x, listed)}, {{"axis", 1}});
  return reshape(slice(pixels, 1, 0, -1), by_pixel(sides));
}

}  // namespace

OperatorTable image_operators() {
  return {
      {"AVERAGE_POOL_2D", average_pool},
      {"CUSTOM MaxPoolingWithArgmax2D", max_pool_with_argmax},
      {"CUSTOM MaxUnpooling2D", max_unpool},
      {"L2_POOL_2D", l2_pool},
      {"MAX_POOL_2D", pooling("MaxPool")},
      {"RESIZE_BILINEAR", resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest_neighbor},
  };
}

}  // namespace runnel::tflite

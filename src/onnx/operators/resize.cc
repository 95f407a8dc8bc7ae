// Resize, and Upsample before it.
#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

/// What is asked of each of the named axes.
struct Target {
  Axes axes;
  Dims sizes;
  /// Empty if each is the ratio of the sizes.
  std::vector<double> scales{};
};

Resize read_attributes(const Call& call, bool is_legacy) {
  using enum Resize::Mapping;
  using enum Resize::Mode;
  using enum Resize::Rounding;
  Resize op;
  op.mode = call.choice<Resize::Mode>(
      "mode", {{"nearest", kNearest}, {"linear", kLinear}, {"bilinear", kLinear}, {"cubic", kCubic}});
  if (is_legacy) {
    op.mapping = kAsymmetric;
    op.rounding = kFloor;
    return op;
  }
  op.mapping =
      call.choice<Resize::Mapping>("coordinate_transformation_mode", {{"half_pixel", kHalfPixel},
                                                                      {"half_pixel_symmetric", kHalfPixelSymmetric},
                                                                      {"pytorch_half_pixel", kPytorchHalfPixel},
                                                                      {"tf_half_pixel_for_nn", kTfHalfPixel},
                                                                      {"align_corners", kAlignCorners},
                                                                      {"asymmetric", kAsymmetric},
                                                                      {"tf_crop_and_resize", kCropAndResize}});
  op.rounding = call.choice<Resize::Rounding>(
      "nearest_mode",
      {{"round_prefer_floor", kHalfDown}, {"round_prefer_ceil", kHalfUp}, {"floor", kFloor}, {"ceil", kCeil}});
  op.cubic_coefficient = call.real("cubic_coeff_a", -0.75);
  op.exclude_outside = call.flag("exclude_outside");
  op.antialias = call.flag("antialias");
  op.extrapolation = call.real("extrapolation_value", 0);
  return op;
}

Dim scaled_size(Graph& graph, const Dim& size, double scale) {
  constexpr double kLargestScale = 1 << 24;
  constexpr int64_t kDenominator = 64;
  require(scale > 0 && scale <= kLargestScale, "cannot scale by {}", scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  const double numerator = scale * kDenominator;
  if (numerator == std::floor(numerator)) return floor_div(size * static_cast<int64_t>(numerator), kDenominator);
  // Exporters count on the product's rounding to float32: 10 times 0.7F must give 7.
  return as_size(floor(cast(graph.size(size), DType::kFloat32) * scale));
}

Target target_by_scales(Wire x, const Axes& axes, const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "there are {} scales for {} axes", scales.size(), axes.size());
  Target target{axes, {}, scales};
  for (size_t i = 0; i < axes.size(); ++i) target.sizes.push_back(scaled_size(x.graph(), x.dim(axes[i]), scales[i]));
  return target;
}

Target target_by_sizes(const Call& call, const Axes& axes) {
  enum class Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };
  const auto policy = call.choice<Policy>(
      "keep_aspect_ratio_policy",
      {{"stretch", Policy::kStretch}, {"not_larger", Policy::kNotLarger}, {"not_smaller", Policy::kNotSmaller}});
  Target target{axes, call.sizes(3)};
  require(target.sizes.size() == axes.size(), "there are {} sizes for {} axes", target.sizes.size(), axes.size());
  if (policy == Policy::kStretch) return target;

  const Shape shape = shape_of(call.sized_input(0).shape());
  const std::vector<double> sizes = widen<double>(call.constant(3));
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    require(shape[axes[i]] > 0, "an empty axis has no aspect ratio to keep");
    ratios.push_back(sizes[i] / static_cast<double>(shape[axes[i]]));
  }
  const double scale = policy == Policy::kNotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  target.scales.assign(axes.size(), scale);
  for (size_t i = 0; i < axes.size(); ++i) target.sizes[i] = std::llround(scale * static_cast<double>(shape[axes[i]]));
  return target;
}

Wire resize(Resize op, Wire x, const Target& target, Wire region) {
  Dims sizes;
  std::vector<double> scales;
  for (size_t i = 0; i < target.axes.size(); ++i) {
    const bool stays = target.scales.empty() ? target.sizes[i] == x.dim(target.axes[i]) : target.scales[i] == 1;
    if (stays && !region) continue;
    op.axes.push_back(target.axes[i]);
    sizes.push_back(target.sizes[i]);
    if (!target.scales.empty()) scales.push_back(target.scales[i]);
  }
  if (op.axes.empty()) return x;
  const bool are_ratios = std::ranges::all_of(scales, [](double scale) { return scale == std::floor(scale); });
  return emit(op,
              {x, x.graph().sizes(sizes), are_ratios ? Wire() : real_list(x.graph(), scales, DType::kFloat64), region});
}

/// Upsample, and Resize at opset 10.
Wire lower_legacy(const Call& call) {
  Wire x = call.input(0);
  std::vector<double> scales = call.has_input(1) ? widen<double>(call.constant(1)) : call.reals("scales");
  if (call.has("width_scale")) scales = {1, 1, call.get<double>("height_scale"), call.get<double>("width_scale")};
  const Target target = target_by_scales(x, identity_order(x.rank()), scales);
  Resize op = read_attributes(call, /*is_legacy=*/true);
  // As in ONNX Runtime, the nearest position rounds down along axes that grow and up along those that shrink.
  for (const bool shrinks : {true, false}) {
    Target part = target;
    std::ranges::replace_if(part.scales, [&](double scale) { return (scale < 1) != shrinks; }, 1.0);
    op.rounding = shrinks ? Resize::Rounding::kCeil : Resize::Rounding::kFloor;
    x = resize(op, x, part, {});
  }
  return x;
}

Wire lower_resize(const Call& call) {
  if (call.opset() < 11) return lower_legacy(call);
  const Wire x = call.input(0);
  Axes axes = call.integers("axes").empty() ? identity_order(x.rank()) : to_axes(call.integers("axes"));
  for (int& axis : axes) axis = checked_axis(axis, x.rank());
  const bool has_sizes = call.has_input(3) && product(call.sized_input(3).shape()) != 0;
  const Target target =
      has_sizes ? target_by_sizes(call, axes) : target_by_scales(x, axes, widen<double>(call.constant(2)));
  const Resize op = read_attributes(call, /*is_legacy=*/false);
  return resize(op, x, target, op.mapping == Resize::Mapping::kCropAndResize ? call.input(1) : Wire());
}

}  // namespace

OperatorTable resize_operators() {
  return {
      {"Resize", lower_resize},
      {"Upsample", lower_legacy},
  };
}

}  // namespace runnel::onnx

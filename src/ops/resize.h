#pragma once

#include <vector>

#include "ops/views.h"

namespace runnel {

/// How each position of a resized axis is made: a weighted sum of `count` input positions.
struct ResizeTaps {
  int64_t count = 0;
  std::vector<int64_t> positions;  ///< [output size, count]
  std::vector<double> weights;     ///< Likewise.
  std::vector<bool> is_outside;    ///< By output position: whether it takes the extrapolation value instead.
};

/// Resamples `axes`, one after another, to the sizes in input 1. The attributes are those of ONNX's Resize.
/// Optional inputs: 2, the scale of each axis, where that is not just the ratio of the sizes; 3, for kCropAndResize,
/// the starts and then the ends of the region as fractions of each axis.
struct Resize {
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };
  enum class Mapping : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kTfHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCropAndResize,
  };

  static constexpr std::string_view kName = "Resize";
  static constexpr Traits kTraits{.arithmetic = true};
  Axes axes;
  Mode mode = Mode::kNearest;
  Mapping mapping = Mapping::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;

  /// The linear or cubic filter, at that distance from its centre.
  double weight_at(double distance) const;
  /// For `axes[index]`, going from `from` positions to `to`. `scales` and `region` are null when left out.
  ResizeTaps taps(int index, int64_t from, int64_t to, const Tensor* scales, const Tensor* region) const;

  bool operator==(const Resize&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

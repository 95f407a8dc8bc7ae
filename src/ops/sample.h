// Operators that read a channels-last image, [batch, spatial..., channels], at computed places.
#pragma once

#include "graph/graph.h"
#include "ops/resize.h"

namespace runnel {

/// Interpolates at the points in input 1, [batch, points, spatial axes], to give [batch, points, channels]. Pixel `i`
/// has its centre at the coordinate `i`.
struct Sample {
  enum class Outside : uint8_t {
    kZero,
    kEdge,
    kMirrorAtEdges,
    kMirrorAtCentres,  ///< Of the outermost pixels.
  };

  static constexpr std::string_view kName = "Sample";
  static constexpr Traits kTraits{.arithmetic = true};
  Resize::Mode mode = Resize::Mode::kLinear;
  Outside outside = Outside::kZero;

  /// The pixel that a whole coordinate shows on an axis of that size, if any.
  std::optional<int64_t> pixel_at(double at, int64_t size) const;

  bool operator==(const Sample&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Pools regions of two-dimensional images into [regions, height, width, channels]. Input 1 holds the regions' corners
/// in pixels, [regions, (x1, y1, x2, y2)], and input 2 the image that each lies in.
struct PoolRegions {
  enum class Kind : uint8_t {
    kMeanOfSamples,  ///< Bilinear ones, on a grid within each bin.
    kMaxOfSamples,   ///< The largest weighted corner of any of them, as ONNX's RoiAlign has it.
    kMaxOfPixels,    ///< With the corners rounded, and both inside the region.
  };

  static constexpr std::string_view kName = "PoolRegions";
  static constexpr Traits kTraits{.arithmetic = true};
  Kind kind = Kind::kMeanOfSamples;
  int64_t height = 1;
  int64_t width = 1;
  /// Along each axis of a bin; 0 for one to a pixel.
  int64_t samples = 0;
  /// Whether a sampled region counts as at least one pixel wide and high.
  bool at_least_a_pixel = false;

  bool operator==(const PoolRegions&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

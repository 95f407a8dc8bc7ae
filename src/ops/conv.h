// Operators on channels-last images, [batch, spatial..., channels], with any number of spatial axes.
#pragma once

#include "graph/graph.h"
#include "ops/window.h"

namespace runnel {

/// Input 1 holds the filters, [filters, window..., channels / groups]. A bias is a separate addition.
struct Conv {
  static constexpr std::string_view kName = "Conv";
  static constexpr Traits kTraits{.arithmetic = true};
  Window window;
  int64_t groups = 1;

  bool operator==(const Conv&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  double flops(const InferContext& c, const Shape& output) const;
};

enum class PoolKind : uint8_t {
  kMax,
  kMean,             ///< Of the taps inside the image.
  kMeanWithPadding,  ///< Of those inside the stated padding too.
  kSum,
};

struct Pool {
  static constexpr std::string_view kName = "Pool";
  static constexpr Traits kTraits{.arithmetic = true};
  PoolKind kind;
  Window window;

  /// What a mean divides by, along one resolved axis of that size.
  int64_t divisor(const WindowAxis& along, int64_t size, int64_t position) const;

  bool operator==(const Pool&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The reverse of sliding a window: each pixel of input 0 holds a patch, [window..., channels] in its last axis, and
/// the patches are summed into an image with the spatial sizes in input 1. What falls outside is dropped, so only
/// `pad_before` matters, which may be negative here. After a pointwise product, this is a transposed convolution.
struct OverlapAdd {
  static constexpr std::string_view kName = "OverlapAdd";
  static constexpr Traits kTraits{.arithmetic = true};
  Window window;

  bool operator==(const OverlapAdd&) const = default;
  std::string describe() const { return to_string(window); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The spatial axes of an image's shape.
inline Shape spatial_shape(const Shape& image) { return image.slice(1, image.rank() - 1); }

}  // namespace runnel

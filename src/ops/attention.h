#pragma once

#include "graph/graph.h"

namespace runnel {

/// softmax(scale * Q K' + mask) V for each head.
///
/// Queries are [batch, positions, heads, depth], and so is the result. Keys and values have positions of their own, and
/// may have fewer heads, each serving a run of query heads. Any batch may be 1. The optional mask has four axes and
/// broadcasts with [batch, heads, query positions, key positions].
struct Attention {
  enum Input : uint8_t { kQueries, kKeys, kValues, kMask };

  static constexpr std::string_view kName = "Attention";
  static constexpr Traits kTraits{.arithmetic = true};
  double scale = 1;
  /// Whether a query whose keys are all masked with minus infinity gives zeros, rather than NaN.
  bool zero_if_all_masked = false;

  bool operator==(const Attention&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  double flops(const InferContext& c, const Shape& output) const;
};

}  // namespace runnel

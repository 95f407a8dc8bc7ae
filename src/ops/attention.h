#pragma once

#include "base/range.h"
#include "graph/graph.h"

namespace runnel {

/// softmax(scale * Q K' + mask) V for each head.
///
/// Queries are [batch, positions, heads, depth], and so is the result. Keys and values have positions of their own, and
/// may have fewer heads, each serving a run of query heads, and may be float16 where the queries are not. Any
/// batch may be 1. The optional mask has four axes and broadcasts with [batch, heads, query positions, key positions].
///
/// The optional offsets, an int64 vector along the batch, make it causal: query `i` sees the keys up to `offset + i`.
struct Attention {
  enum Input : uint8_t { kQueries, kKeys, kValues, kMask, kOffsets };

  static constexpr int64_t kEndless = int64_t{1} << 60;
  static constexpr std::string_view kName = "Attention";
  static constexpr Traits kTraits{.arithmetic = true};
  double scale = 1;
  /// Whether a query whose keys are all masked with minus infinity gives zeros, rather than NaN.
  bool zero_if_all_masked = false;
  /// With offsets, the most keys that a query sees, counting back from its last.
  int64_t window = kEndless;

  Range visible_keys(const EvalContext& c, int64_t item, int64_t query) const;

  bool operator==(const Attention&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  double flops(const InferContext& c, const Shape& output) const;
};

/// The mask that hides the keys which those offsets and that window do.
Wire causal_mask(Wire queries, Wire keys, Wire offsets, int64_t window);

}  // namespace runnel

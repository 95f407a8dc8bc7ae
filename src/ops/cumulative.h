#pragma once

#include "graph/graph.h"

namespace runnel {

/// Running totals along an axis, each of which includes its own element.
struct Cumulative {
  enum class Kind : uint8_t { kSum, kProduct, kLogSumExp };

  static constexpr std::string_view kName = "Cumulative";
  static constexpr Traits kTraits{.arithmetic = true};
  Kind kind = Kind::kSum;
  int axis = 0;

  bool operator==(const Cumulative&) const = default;
  std::string describe() const { return fmt::format("axis {}", axis); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

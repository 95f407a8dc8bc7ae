#pragma once

#include "ops/views.h"

namespace runnel {

enum class ReduceKind : uint8_t { kSum, kMean, kProduct, kMin, kMax };

/// Each of `axes`, which are sorted, ends up with the size 1. Of no elements it gives the operation's identity.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  static constexpr Traits kTraits{.arithmetic = true};
  ReduceKind kind;
  Axes axes;

  bool operator==(const Reduce&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

inline Wire reduce(ReduceKind kind, Wire x, const Axes& axes) {
  return axes.empty() ? x : emit(Reduce{kind, checked_axes(axes, x.rank())}, {x});
}

}  // namespace runnel

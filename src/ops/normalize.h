// Operators that scale each run along an axis by that run's own statistics.
#pragma once

#include <span>

#include "graph/graph.h"

namespace runnel {

struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  static constexpr Traits kTraits{.arithmetic = true};
  int axis = 0;
  bool logarithm = false;

  bool operator==(const Softmax&) const = default;
  std::string describe() const { return fmt::format("{}axis {}", logarithm ? "log, " : "", axis); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Along the last axis, (x - mean) / sqrt(variance + epsilon); without `centre`, x / sqrt(mean of squares + epsilon).
/// A scale and a bias are separate operators.
struct Normalize {
  static constexpr std::string_view kName = "Normalize";
  static constexpr Traits kTraits{.arithmetic = true};
  double epsilon = 0;
  bool centre = true;

  bool operator==(const Normalize&) const = default;
  std::string describe() const { return centre ? "layer" : "rms"; }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

inline Wire softmax(Wire x, int axis, bool logarithm = false) {
  return emit(Softmax{checked_axis(axis, x.rank()), logarithm}, {x});
}

void softmax_in_place(std::span<double> values, bool logarithm = false);

}  // namespace runnel

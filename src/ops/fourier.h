#pragma once

#include "graph/graph.h"

namespace runnel {

/// The discrete Fourier transform of [..., length, 2], whose last axis holds real and imaginary parts.
struct Fourier {
  static constexpr std::string_view kName = "Fourier";
  static constexpr Traits kTraits{.arithmetic = true};
  /// The inverse divides by the length.
  bool inverse = false;

  bool operator==(const Fourier&) const = default;
  std::string describe() const { return inverse ? "inverse" : ""; }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

#pragma once

#include "graph/graph.h"

namespace runnel {

/// Of each square matrix in the last two axes.
struct Determinant {
  static constexpr std::string_view kName = "Determinant";
  static constexpr Traits kTraits{.arithmetic = true};

  bool operator==(const Determinant&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

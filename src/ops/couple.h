#pragma once

#include "graph/graph.h"

namespace runnel {

/// Turns the probabilities that class i beats class j, [rows, pairs with i < j], into one for each class, by the
/// second method of Wu, Lin and Weng (2004) as LIBSVM iterates it.
struct CoupleProbabilities {
  static constexpr std::string_view kName = "CoupleProbabilities";
  int64_t classes = 2;

  bool operator==(const CoupleProbabilities&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

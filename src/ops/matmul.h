#pragma once

#include <span>

#include "graph/graph.h"

namespace runnel {

/// [..., M, K] times [..., K, N]. The leading axes broadcast.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";
  static constexpr Traits kTraits{.arithmetic = true};

  bool operator==(const MatMul&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  double flops(const InferContext& c, const Shape& output) const;
};

/// As in NumPy, so either side may be a vector.
Wire matmul(Wire a, Wire b);

/// The plain sum of products that the reference's heavy operators share.
double dot(const double* a, const double* b, int64_t count);

}  // namespace runnel

#pragma once

#include <cstdint>

#include "cpu/kernels/kernels.h"
#include "graph/rewrite.h"
#include "runnel/model.hpp"

namespace runnel::cpu {

/// What the choice of kernels and block sizes depends on. Never on a timing, so the same machine gives the same bits.
struct Target {
  const Kernels& kernels;
  /// The floats that one core's second-level cache holds.
  int64_t cache_floats;
  /// Whether the paired kernel is the faster one.
  bool pairs_products;
  /// Whether products may be rounded to int16: that is faster here, and the user has asked for it.
  bool rounds_products;

  /// Rough times on one core, good enough to compare two ways of computing and to see whether threads would pay.
  double product_nanoseconds(double multiplies) const {
    return multiplies / (7.0 * static_cast<double>(kernels.lanes));
  }
  double pass_nanoseconds(double elements) const { return elements / static_cast<double>(kernels.lanes); }
  double memory_nanoseconds(double floats) const { return floats / (kernels.lanes > 8 ? 8 : 4); }
};

const Target& target_for(Isa isa, Precision precision);

/// Whether tuned kernels are for this node: it computes float32, and not once and for all at load.
inline bool is_float_work(const Node& node) { return !node.is_constant && node.output().dtype() == DType::kFloat32; }

/// A rule that needs to know the target.
inline Rule rule(std::string_view name, const Target& target, Wire (*apply)(const Target&, const Node&)) {
  return {name, [&target, apply](const Node& node) { return apply(target, node); }};
}
using runnel::rule;

/// The rows of a tensor that has `Access::kRows`.
AnyRows any_rows_of(const Tensor& tensor);
inline Rows rows_of(const Tensor& tensor) { return any_rows_of(tensor).as<float>(); }

}  // namespace runnel::cpu

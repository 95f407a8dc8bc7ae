#pragma once

#include <cmath>

#include "ops/reduce.h"

namespace runnel {

/// One step of a reduction, in a wide type.
template <class T>
T combine(ReduceKind kind, T total, T x) {
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;  // Unsigned, so that overflow wraps.
  const bool is_nan = std::isnan(static_cast<double>(x));
  switch (kind) {
    case ReduceKind::kMin: return x < total || is_nan ? x : total;
    case ReduceKind::kMax: return x > total || is_nan ? x : total;
    case ReduceKind::kProduct: return static_cast<T>(Ring(total) * Ring(x));
    default: return static_cast<T>(Ring(total) + Ring(x));
  }
}

}  // namespace runnel

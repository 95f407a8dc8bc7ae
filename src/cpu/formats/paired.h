// Weights for the paired kernel.
#pragma once

#include "cpu/panels.h"

namespace runnel::cpu {

/// What follows the panels in the paired form. Weight (k, n) was divided by `factors[k] * scales[n]`, which leaves the
/// mean square of every row and column near 1.
template <class Float>
struct Balance {
  Balance(const Panels& panels, Float* packed)
      : is_balanced(packed + panels.body_size()),
        factors(is_balanced + 16),
        pair_factors(factors + round_up(panels.depth(), 16)),
        scales(pair_factors + round_up(panels.depth(), 16)),
        pair_sums{scales + panels.padded_columns(), panels.padded_columns()} {}

  /// 0 for weights that pairing would not be accurate on, which are left as they were and multiplied plainly.
  Float* is_balanced;
  Float* factors;
  Float* pair_factors;
  Float* scales;
  RowsOf<Float> pair_sums;  ///< For each block of the depth and each column.
};

/// Scales freshly packed weights, and fills in their `Balance`.
void balance(const Kernels& kernels, const Panels& panels, float* packed);

}  // namespace runnel::cpu

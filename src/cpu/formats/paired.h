// Weights for the paired kernel.
#pragma once

#include "base/function_ref.h"
#include "cpu/formats.h"

namespace runnel::cpu {

/// What follows the panels in the paired form. Weight (k, n) was divided by `factors[k] * scales[n]`, which leaves the
/// mean square of every row and column near 1.
template <class Float>
struct Balance {
  Balance(const Panels& panels, Float* packed)
      : is_balanced(packed + panels.body_size()),
        factors(is_balanced + 16),
        pair_factors(factors + round_up(panels.depth(), 16)),
        inverse_factors(pair_factors + round_up(panels.depth(), 16)),
        scales(inverse_factors + round_up(panels.depth(), 16)),
        inverse_scales(scales + panels.padded_columns()),
        pair_sums{inverse_scales + panels.padded_columns(), panels.padded_columns()} {}

  /// 0 for weights that pairing would not be accurate on, which are left as they were and multiplied plainly.
  Float* is_balanced;
  Float* factors;
  Float* pair_factors;
  Float* inverse_factors;  ///< Like the inverse scales, 0 for 0.
  Float* scales;
  Float* inverse_scales;
  RowsOf<Float> pair_sums;  ///< For each block of the depth and each column.
};

/// Fills in the `Balance` of freshly packed weights, which starts as zeros, and scales each panel of floats that
/// `weights_of` gives.
void balance(const Kernels& kernels, const Panels& panels, float* packed, FunctionRef<Rows(int64_t panel)> weights_of);

/// Gives a panel's product the scales and pair sums of its columns.
void aim_at_balance(BlockProduct& work, int64_t first_column);

void balance_rows(const Target& target, const Product& product, int64_t block, const ScaleRows& rows);

}  // namespace runnel::cpu

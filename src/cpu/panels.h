// How the right-hand matrix of a product is packed.
#pragma once

#include "base/range.h"
#include "cpu/target.h"

namespace runnel::cpu {

/// Panels of a few whole vectors, each [depth, width], one after another. Their widths are as even as can be, since a
/// narrow panel runs below the peak.
class Panels {
 public:
  enum class Form : uint8_t {
    kPlain,
    /// For the paired kernel: narrower, scaled by powers of two, and followed by a `Balance`.
    kPaired,
  };

  Panels(const Target& target, int64_t depth, int64_t columns, Form form = Form::kPlain);

  /// The faster form for constant weights that are each used on many rows.
  static Form best_form(const Target& target, int64_t depth, int64_t columns);

  bool is_paired() const { return form_ == Form::kPaired; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t padded_columns() const { return round_up(columns_, lanes_); }
  int64_t count() const { return count_; }
  Range all() const { return {0, count_}; }
  /// The floats that the packed matrix takes.
  int64_t size() const { return size_; }

  Range columns_of(int64_t panel) const { return {first_column(panel), std::min(columns_, first_column(panel + 1))}; }
  int64_t width_of(int64_t panel) const { return first_column(panel + 1) - first_column(panel); }
  int64_t offset_of(int64_t panel) const { return first_column(panel) * depth_; }

  /// The depth is summed in blocks, so that a panel's share, the next one's and some rows fit the cache together.
  int64_t blocks() const { return blocks_; }
  Range depth_of(int64_t block) const { return {block * block_depth_, std::min(depth_, (block + 1) * block_depth_)}; }

 private:
  int64_t first_column(int64_t panel) const {
    return (panel * narrow_vectors_ + std::min(panel, wide_panels_)) * lanes_;
  }

  int64_t depth_;
  int64_t columns_;
  Form form_;
  int64_t lanes_;
  int64_t count_;
  int64_t narrow_vectors_;
  int64_t wide_panels_;  // The first few, which have one vector more.
  int64_t block_depth_;
  int64_t blocks_;
  int64_t size_;
};

/// What follows the panels in the paired form. Weight (k, n) was divided by `factors[k] * scales[n]`, which leaves the
/// mean square of every row and column near 1.
template <class Float>
struct Balance {
  Balance(const Panels& panels, Float* packed)
      : is_balanced(packed + panels.depth() * panels.padded_columns()),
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

/// Any [depth, columns] matrix.
struct StridedMatrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

void pack(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed);

/// Gives the weights back, as a dense [depth, columns] matrix.
void unpack(const Panels& panels, const float* packed, float* matrix);

}  // namespace runnel::cpu

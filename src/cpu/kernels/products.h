// What the micro-kernels of products are given.
#pragma once

#include <span>

#include "base/range.h"
#include "cpu/kernels/grades.h"
#include "cpu/kernels/operands.h"

namespace runnel::cpu {

/// What a product knows of a row of `a` that has been scaled for it.
struct RowFacts {
  /// Of a[k] * a[k + 1], over each whole triple of the words that starts at k. For int16, it has the bits of an int32.
  float pair_sum;
  /// Undoes the scaling. It is 0 for a row that was left as it was, and must be multiplied plainly.
  float scale;
};

/// How a product of codes stores its result: as the int32 sums themselves, as float32, or rounded to uint8 codes.
struct Encoding {
  /// With codes for an addend, the result is rounded twice: first alone, then once the two have been scaled and added.
  struct Residual {
    float own_scale = 1;
    Coding addend{};
    Bounds bounds{};

    bool operator==(const Residual&) const = default;
  };

  DType dtype = DType::kFloat32;
  /// Added after rounding. The bounds must keep the codes within range.
  int32_t zero_point = 0;
  Residual residual{};

  bool operator==(const Encoding&) const = default;
};

/// What a product of codes needs besides.
struct SumSteps {
  const Encoding* encoding = nullptr;
  ConstCodeRows zero_points;      ///< Of each row of `a`. A stride of 0 repeats one.
  const int32_t* bias = nullptr;  ///< For each column, added to the sums; may be null.

  SumSteps from(int64_t row, int64_t column) const { return {encoding, zero_points.from(row), advanced(bias, column)}; }
};

/// A panel of weights that are narrower than floats. Codes have parameters, each [blocks, width].
struct NarrowPanel {
  const float* words;
  const float* scales;
  const uint8_t* zero_points;
  int64_t block_words;
};

/// Makes a panel of floats from some of its words.
struct WidenPanel {
  NarrowPanel panel;
  int64_t width;
  Range words;
  float* to;
  /// What the weights are multiplied by on the way.
  const float* row_factors = nullptr;
  const float* column_factors = nullptr;
};

/// c = clamp(a b * scales + bias + addend), where `b` is one panel: [words of depth, whole vectors], padded with zeros.
struct PanelProduct {
  AnyRows a;
  /// A row of `a` is made of runs of `run_length` words, which start at these elements.
  std::span<const int64_t> runs;
  int64_t run_length = 0;
  const float* b = nullptr;
  /// The next panel too, if `Kernels::takes_twin_panels` and there is one row. Both are whole, and of two vectors.
  const float* twin = nullptr;
  AnyRows c;
  Extent extent;
  const float* scales = nullptr;  ///< For each column. This and the next two may be null.
  const float* bias = nullptr;
  AnyRows addend;  ///< May be `c`.
  Bounds bounds;
  /// Memory to pull into the cache meanwhile, which is how weights stream in behind the arithmetic.
  const float* upcoming = nullptr;
  int64_t upcoming_count = 0;

  /// Of a product with scaled rows, which has one run. A paired one needs the pair sums of each column of `b` too.
  const RowFacts* row_facts = nullptr;
  const float* column_pair_sums = nullptr;

  /// Of a product of codes, with the sum of each column of `b`.
  SumSteps sums;
  const int32_t* column_sums = nullptr;
  /// Unless the weights have no zero points: those, and the sum of each row of `a` less its own zero point.
  const int32_t* column_zero_points = nullptr;
  const int32_t* row_sums = nullptr;
  /// Where `Kernels::grades_codes`. A row of `a` is then one run, or a run for each word.
  Grades grades;
  GradePlan plan;

  /// Stands for `b` in a product of few rows. Each row of `a` is then padded to whole words, and followed by its sum
  /// over each block of the parameters.
  const NarrowPanel* narrow = nullptr;
  /// How `b` is made on the way, by `NarrowKernels::multiply_paired`.
  const WidenPanel* widening = nullptr;
};

/// Rows to be scaled, each on its own, for a product.
struct ScaleRows {
  ConstRows input;
  Rows output;  ///< May be the input.
  Extent extent;
  RowFacts* facts;
};

/// For a paired product: multiplies column k by `factors[k]`, then each row by the power of two that brings its mean
/// square near 1.
struct BalanceRows : ScaleRows {
  const float* factors;       ///< Like the next, readable up to a whole vector.
  const float* pair_factors;  ///< factors[k + 1] where a whole triple starts at k, else 0.
};

/// For panels of up to two vectors, with two steps of the depth to a word.
struct Int16Kernels {
  /// Multiplies column k by `factors[k]` first.
  void (*scale)(const ScaleRows&, const float* factors);
  void (*multiply)(const PanelProduct&);
};

/// For panels of up to two vectors.
struct NarrowKernels {
  void (*widen)(const WidenPanel&);
  /// For few rows.
  void (*multiply)(const PanelProduct&);
  /// Widens a panel of two vectors, and pairs it with eight or more rows. May be null.
  void (*multiply_paired)(const PanelProduct&);
};

}  // namespace runnel::cpu

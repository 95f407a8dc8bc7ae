// Softmax, normalization and reductions.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/rows.cc"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "cpu/kernels/extremes-inl.h"
#include "cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

template <Reduction kReduction>
struct Reducer {
  static HWY_INLINE Vec identity() {
    return splat(kReduction == Reduction::kSum ? 0 : (kReduction == Reduction::kMin ? HUGE_VALF : -HUGE_VALF));
  }

  static HWY_INLINE Vec combine(Vec a, Vec b) {
    if (kReduction == Reduction::kSum) return a + b;
    return kReduction == Reduction::kMin ? lesser_of(a, b) : greater_of(a, b);
  }

  static HWY_INLINE float across_lanes(Vec x) {
    if (kReduction == Reduction::kSum) return sum_of_lanes(x);
    if (!hn::AllFalse(kTag, hn::IsNaN(x))) return NAN;
    return kReduction == Reduction::kMin ? min_of_lanes(x) : max_of_lanes(x);
  }

  /// Combines `item(i)` for each `i` below `count`. Four chains keep the adders busy, and partial sums over blocks keep
  /// the rounding error of a long sum small.
  template <class Item>
  static HWY_INLINE Vec over(int64_t count, const Item& item) {
    constexpr int64_t kBlock = 512;
    Vec total = identity();
    for (int64_t i = 0; i < count;) {
      const int64_t end = std::min(count, i + kBlock);
      Vec chains[4] = {identity(), identity(), identity(), identity()};
      for (; i + 4 <= end; i += 4) {
        RUNNEL_UNROLL for (int chain = 0; chain < 4; ++chain) chains[chain] = combine(chains[chain], item(i + chain));
      }
      for (; i < end; ++i) chains[0] = combine(chains[0], item(i));
      total = combine(total, combine(combine(chains[0], chains[1]), combine(chains[2], chains[3])));
    }
    return total;
  }

  /// Of `change` applied to each element of a row.
  template <class Change>
  static HWY_INLINE float of_row(const float* row, int64_t count, const Change& change) {
    Vec total = over(count / kLanes, [&](int64_t i) RUNNEL_INLINE { return change(Whole::load(row + i * kLanes)); });
    if (const Part rest{count % kLanes}; rest.count != 0) {
      total = combine(total, rest.keep(change(rest.load(row + count - rest.count)), identity()));
    }
    return across_lanes(total);
  }

  static HWY_INLINE float of_row(const float* row, int64_t count) {
    return of_row(row, count, [](Vec x) RUNNEL_INLINE { return x; });
  }

  static void rows(ConstRows input, Extent extent, float factor, float* results) {
    for (int64_t row = 0; row < extent.rows; ++row) results[row] = factor * of_row(input.row(row), extent.columns);
  }

  static void columns(ConstRows input, Extent extent, float factor, float* results) {
    for_each_vector(extent.columns, [&](int64_t column, auto lanes) RUNNEL_INLINE {
      const Vec total =
          over(extent.rows, [&](int64_t row) RUNNEL_INLINE { return lanes.load(input.row(row) + column); });
      lanes.store(total * splat(factor), results + column);
    });
  }
};

using Sum = Reducer<Reduction::kSum>;
using Min = Reducer<Reduction::kMin>;
using Max = Reducer<Reduction::kMax>;

void normalize(const NormalizeRows& given) {
  const NormalizeRows p = given;  // A copy, which the stores cannot alias.
  const int64_t count = p.extent.columns;
  const float share = 1 / static_cast<float>(count);
  for (int64_t row = 0; row < p.extent.rows; ++row) {
    const float* x = p.input.row(row);
    float* y = p.output.row(row);
    const Vec mean = splat(p.centre ? Sum::of_row(x, count) * share : 0);
    const float squares =
        Sum::of_row(x, count, [&](Vec value) RUNNEL_INLINE { return (value - mean) * (value - mean); });
    const Vec factor = splat(1 / std::sqrt(squares * share + p.epsilon));
    for_each_vector(count, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      Vec value = (lanes.load(x + i) - mean) * factor;
      if (p.scale != nullptr) value *= lanes.load(p.scale + i);
      if (p.bias != nullptr) value += lanes.load(p.bias + i);
      lanes.store(value, y + i);
    });
  }
}

/// Writes a row's scaled and masked scores, and returns the largest that is not NaN.
HWY_INLINE float write_scores(const SoftmaxRows& p, int64_t row) {
  const float* x = p.input.row(row);
  const float* mask = p.mask.from(row, 0).data;
  float* y = p.output.row(row);
  Vec largest = Max::identity();
  for_each_vector(p.extent.columns, [&](int64_t i, auto lanes) RUNNEL_INLINE {
    Vec score = lanes.load(x + i) * splat(p.scale);
    if (mask != nullptr) score += p.mask.is_splat ? splat(*mask) : lanes.load(mask + i);
    lanes.store(score, y + i);
    largest = at_least(largest, lanes.keep(score, Max::identity()));
  });
  return max_of_lanes(largest);
}

/// Subtracts the largest score, raises e to each unless logarithms are wanted, and returns the sum of the powers.
/// For logarithms that sum comes less 1, so that the result of a likely class, which is near 0, keeps its digits.
template <bool kLogarithm>
HWY_INLINE float exponentiate(const SoftmaxRows& p, float* y, float largest) {
  constexpr int64_t kBlock = 256 * kLanes;  // Keeps the rounding error of a long sum small.
  Vec total = zero();
  Vec peaks = zero();
  for (int64_t first = 0; first < p.extent.columns; first += kBlock, y += kBlock) {
    Vec sum = zero();
    for_each_vector(std::min(kBlock, p.extent.columns - first), [&](int64_t i, auto lanes) RUNNEL_INLINE {
      const Vec shifted = lanes.load(y + i) - splat(largest);
      const Vec power = lanes.keep(exp_of_nonpositive(lanes.keep(shifted, zero())), zero());
      lanes.store(kLogarithm ? shifted : power, y + i);
      if constexpr (kLogarithm) {
        peaks += hn::IfThenElseZero(shifted == zero(), power);
        sum += hn::IfThenZeroElse(shifted == zero(), power);
      } else {
        sum += power;
      }
    });
    total += sum;
  }
  return kLogarithm ? sum_of_lanes(total) + (sum_of_lanes(peaks) - 1) : sum_of_lanes(total);
}

void softmax(const SoftmaxRows& given) {
  const SoftmaxRows p = given;  // A copy, which the stores cannot alias.
  // Each pass waits for the reduction before it. Taking a few rows through each pass together hides that wait.
  constexpr int64_t kTogether = 4;
  for (int64_t first = 0; first < p.extent.rows; first += kTogether) {
    const int64_t rows = std::min(kTogether, p.extent.rows - first);
    std::array<float, kTogether> largest{};
    std::array<float, kTogether> totals{};
    for (int64_t r = 0; r < rows; ++r) largest[r] = write_scores(p, first + r);
    for (int64_t r = 0; r < rows; ++r) {
      float* y = p.output.row(first + r);
      totals[r] = p.logarithm ? exponentiate<true>(p, y, largest[r]) : exponentiate<false>(p, y, largest[r]);
    }
    for (int64_t r = 0; r < rows; ++r) {
      float* y = p.output.row(first + r);
      const Vec change = splat(p.logarithm ? std::log1p(totals[r]) : 1 / totals[r]);
      for_each_vector(p.extent.columns, [&](int64_t i, auto lanes) RUNNEL_INLINE {
        lanes.store(p.logarithm ? lanes.load(y + i) - change : lanes.load(y + i) * change, y + i);
      });
      if (p.zero_if_all_masked && largest[r] == -HUGE_VALF) std::fill_n(y, p.extent.columns, 0);
    }
  }
}

void add_row_kernels(Kernels& kernels) {
  kernels.softmax = softmax;
  kernels.normalize = normalize;
  kernels.reduce_rows = {Sum::rows, Min::rows, Max::rows};
  kernels.reduce_columns = {Sum::columns, Min::columns, Max::columns};
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_row_kernels)
}  // namespace runnel::cpu
#endif

// The micro-kernel of "fast" precision, which multiplies int16 twice as fast as floats.
//
// Each row of `a` and each column of `b` is scaled to a norm of about 46,300, the square root of what an int32 holds.
// No sum of their products can then overflow.
//
// Words can be paired as floats are (paired.cc), and here that is exact: it only takes codes of 15 bits, so that two
// add up, and whatever the sums overflow by on the way cancels.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/scaled_product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/dots-inl.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

HWY_INLINE Ints add_halves(Ints a, Ints b) {
  const hn::Repartition<int16_t, Tag> halves;
  return hn::BitCast(kIntTag, hn::BitCast(halves, a) + hn::BitCast(halves, b));
}

template <class Dot, bool kPairs>
struct ScaledKernel {
  static constexpr int kMostVectors = Kernels::kPairedVectors;
  static constexpr int tile_rows(int vectors) { return kRegisters == 32 || vectors == 1 ? kMostTileRows : 6; }
  static constexpr int64_t lookaheads(int /*vectors*/, int64_t depth) { return depth; }

  /// One word of each row, or three.
  template <int kWords, int kRows, int kVectors>
  static HWY_INLINE void add_words(const RowPointers<kRows>& a, int64_t k, const float* b,
                                   Ints (&sums)[kRows][kVectors]) {
    Ints weights[kWords][kVectors];
    RUNNEL_UNROLL for (int i = 0; i < kWords * kVectors; ++i) weights[i / kVectors][i % kVectors] =
        load_ints(b + i * kLanes, Whole{});
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* x = a.row(r) + k;
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        if constexpr (kWords == 1) {
          Dot::add_pairs(sums[r][v], splat_word(x), weights[0][v]);
        } else {
          const Ints first = add_halves(splat_word(x), weights[1][v]);
          const Ints second = add_halves(splat_word(x + 1), weights[0][v]);
          Dot::add_pairs(sums[r][v], splat_word(x + 2), weights[2][v]);
          Dot::add_pairs(sums[r][v], first, second);
        }
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    Lookahead ahead = lookahead;
    const int64_t words = p.run_length;
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      prefetch_tile<kRows, kVectors>(p, first_row);
      Ints sums[kRows][kVectors];
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Ints column = kPairs ? load_ints(p.column_pair_sums + v * kLanes, Whole{}) : splat_int(0);
        RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] =
            kPairs ? hn::Neg(column) - splat_word(&p.row_facts[first_row + r].pair_sum) : column;
      }
      const RowPointers<kRows> a(p.a.as<float>().from(first_row));
      const float* b = p.b;
      int64_t k = 0;
      for (; kPairs && k + 3 <= words; k += 3, b += 3 * kVectors * kLanes) {
        keep_in_one_register(k);
        ahead.advance<kRows, 3>(b, 3 * kVectors * kLanes);
        add_words<3>(a, k, b, sums);
      }
      for (; k < words; ++k, b += kVectors * kLanes) {
        keep_in_one_register(k);
        ahead.advance<kRows, 1>(b, kVectors * kLanes);
        add_words<1>(a, k, b, sums);
      }

      Vec results[kRows][kVectors];
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec scale = splat(p.row_facts[first_row + r].scale);
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) results[r][v] = to_floats(sums[r][v]) * scale;
      }
      finish_tile(p, first_row, results);
    }
    lookahead = ahead;
  }
};

/// A row whose elements count times their factors.
struct WeightedRow {
  const float* values;
  const float* factors;

  HWY_INLINE Vec at(int64_t k, auto lanes) const { return lanes.load(values + k) * lanes.load(factors + k); }
};

/// What one step of the int16 stands for, once the row has been multiplied by `factor`.
HWY_INLINE float step_of(WeightedRow row, int64_t count, float factor, float largest_code) {
  constexpr float kLargestNorm = 46300;  // Rounding adds up to half the root of the count, which is under 27.
  Vec squares[2] = {zero(), zero()};
  Vec peaks[2] = {zero(), zero()};
  const auto add = [&](int chain, Vec x) RUNNEL_INLINE {
    x = factor == 1 ? x : x * splat(factor);
    squares[chain] = hn::MulAdd(x, x, squares[chain]);
    peaks[chain] = hn::Max(peaks[chain], hn::Abs(x));
  };
  int64_t k = 0;
  for (; k + 2 * kLanes <= count; k += 2 * kLanes) {
    add(0, row.at(k, Whole{}));
    add(1, row.at(k + kLanes, Whole{}));
  }
  for (; k < count; k += kLanes) add(0, row.at(k, Part{std::min(count - k, kLanes)}));
  const float peak = hn::GetLane(hn::MaxOfLanes(kTag, hn::Max(peaks[0], peaks[1])));
  const float norm = hn::GetLane(hn::Sqrt(hn::SumOfLanes(kTag, squares[0] + squares[1])));
  return std::max(norm * (1 / kLargestNorm), peak * (1 / largest_code));
}

/// For a row whose squares leave the range of floats. One that is not finite gets NaN.
HWY_NOINLINE float extreme_step(WeightedRow row, int64_t count, float first_try, float largest_code) {
  const float factor = first_try < 1 ? 0x1p70F : 0x1p-70F;
  const float step = step_of(row, count, factor, largest_code) / factor;
  return std::isfinite(step) ? std::max(step, 0x1p-126F) : NAN;
}

/// The sum that pairing adds to each product with these words, as the bits of an int32.
HWY_INLINE float pair_sum(const float* words, int64_t count) {
  constexpr int64_t kStep = (kLanes - 1) / 3 * 3;
  HWY_ALIGN static constexpr std::array<int32_t, 16> kFirsts = {-1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0};
  const Ints firsts = hn::IfThenElseZero(hn::FirstN(kIntTag, kStep), hn::Load(kIntTag, kFirsts.data()));
  const int64_t end = count / 3 * 3;
  Ints sums = splat_int(0);
  const auto add = [&](int64_t k, auto lanes) RUNNEL_INLINE {
    PlainDot::add_pairs(sums, hn::And(load_ints(words + k, lanes), firsts), load_ints(words + k + 1, lanes));
  };
  int64_t k = 0;
  for (; k + kLanes < end; k += kStep) add(k, Whole{});
  if (k < end) add(k, Part{end - k - 1});
  return hn::GetLane(as_floats(hn::SumOfLanes(kIntTag, sums)));
}

template <bool kPairs>
void scale_to_int16(const ScaleRows& given, const float* factors) {
  constexpr float kLargestCode = (INT16_MAX >> (kPairs ? 1 : 0)) - 1;
  const ScaleRows p = given;  // A copy, which the stores cannot alias.
  const int64_t count = p.extent.columns;
  // Scaling a row waits for its sums. Taking a few rows through each pass together hides that wait.
  constexpr int64_t kTogether = 8;
  for (int64_t first = 0; first < p.extent.rows; first += kTogether) {
    const int64_t end = std::min(first + kTogether, p.extent.rows);
    for (int64_t row = first; row < end; ++row) {
      const WeightedRow from{p.input.row(row), factors};
      const float step = step_of(from, count, 1, kLargestCode);
      p.facts[row].scale = step > 1e-19F && step < 1e13F ? step : extreme_step(from, count, step, kLargestCode);
    }
    for (int64_t row = first; row < end; ++row) {
      const Vec inverse = splat(1 / p.facts[row].scale);
      const WeightedRow from{p.input.row(row), factors};
      auto* to = reinterpret_cast<int16_t*>(p.output.row(row));
      for_each_vector(count, [&](int64_t k, auto lanes) RUNNEL_INLINE {
        const Vec rounded = hn::MulAdd(from.at(k, lanes), inverse, splat(kRounder));
        store_codes(as_ints(rounded) - as_ints(splat(kRounder)), to + k, lanes);
      });
      if (count % 2 != 0) std::memset(to + count, 0, sizeof(int16_t));
    }
    for (int64_t row = first; kPairs && row < end; ++row) {
      p.facts[row].pair_sum = pair_sum(p.output.row(row), ceil_div(count, 2));
    }
  }
}

template <class Dot, bool kPairs>
constexpr Int16Kernels kKernelsFor = {scale_to_int16<kPairs>, Tiling<ScaledKernel<Dot, kPairs>>::run};

void add_scaled_product_kernels(Kernels& kernels) {
  constexpr bool kMayPair = kRegisters == 32;
  if (has_dot_products(kernels.isa)) kernels.int16 = {kKernelsFor<NativeDot, false>, kKernelsFor<NativeDot, kMayPair>};
#if HWY_TARGET == HWY_AVX2  // Processors with AVX-512 but no VNNI have no port to spare for the additions.
  if (!has_dot_products(kernels.isa)) kernels.int16.fill(kKernelsFor<PlainDot, false>);
#endif
}

#else

void add_scaled_product_kernels(Kernels& /*kernels*/) {}

#endif

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_scaled_product_kernels)
}  // namespace runnel::cpu
#endif

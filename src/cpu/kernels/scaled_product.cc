// The micro-kernel of "fast" precision, which multiplies int16 twice as fast as floats.
//
// Each row of `a` and each column of `b` is scaled to a norm of about 46,300, the square root of what an int32 holds.
// No sum of their products can then overflow.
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

template <class Dot>
struct ScaledKernel {
  static constexpr int kMostVectors = kPanelVectors;
  static constexpr int tile_rows(int vectors) { return vectors == kMostVectors ? 6 : kMostTileRows; }
  static constexpr int64_t lookaheads(int vectors, int64_t depth) { return depth * ceil_div(vectors * kLanes, 32); }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    Lookahead ahead = lookahead;
    const int64_t words = p.run_length;
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      prefetch_tile<kRows, kVectors>(p, first_row);
      Ints sums[kRows][kVectors];
      RUNNEL_UNROLL for (auto& row : sums) { RUNNEL_UNROLL for (Ints& sum : row) sum = splat_int(0); }
      const RowPointers<kRows> a(p.a.as<float>().from(first_row));
      const float* b = p.b;
      int64_t k = 0;
      do {
        keep_in_one_register(k);
        ahead.advance<kRows, lookaheads(kVectors, 1)>(b, kVectors * kLanes);
        Ints weights[kVectors];
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load_ints(b + v * kLanes, Whole{});
        RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
          const Ints word = splat_word(a.row(r) + k);
          RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) Dot::add_pairs(sums[r][v], word, weights[v]);
        }
        b += kVectors * kLanes;
      } while (++k < words);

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

/// What one step of the int16 stands for, once the row has been multiplied by `factor`.
HWY_INLINE float step_of(const float* row, int64_t count, float factor) {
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
    add(0, Whole::load(row + k));
    add(1, Whole::load(row + k + kLanes));
  }
  for (; k < count; k += kLanes) add(0, Part{std::min(count - k, kLanes)}.load(row + k));
  const float peak = hn::GetLane(hn::MaxOfLanes(kTag, hn::Max(peaks[0], peaks[1])));
  const float norm = hn::GetLane(hn::Sqrt(hn::SumOfLanes(kTag, squares[0] + squares[1])));
  return std::max(norm * (1 / kLargestNorm), peak * (1.0F / (INT16_MAX - 1)));
}

/// For a row whose squares leave the range of floats. One that is not finite gets NaN.
HWY_NOINLINE float extreme_step(const float* row, int64_t count, float first_try) {
  const float factor = first_try < 1 ? 0x1p70F : 0x1p-70F;
  const float step = step_of(row, count, factor) / factor;
  return std::isfinite(step) ? std::max(step, 0x1p-126F) : NAN;
}

void scale_to_int16(const ScaleRows& given) {
  const ScaleRows p = given;  // A copy, which the stores cannot alias.
  const int64_t count = p.extent.columns;
  // Scaling a row waits for its sums. Taking a few rows through each pass together hides that wait.
  constexpr int64_t kTogether = 8;
  for (int64_t first = 0; first < p.extent.rows; first += kTogether) {
    const int64_t end = std::min(first + kTogether, p.extent.rows);
    for (int64_t row = first; row < end; ++row) {
      const float step = step_of(p.input.row(row), count, 1);
      p.facts[row].scale = step > 1e-19F && step < 1e13F ? step : extreme_step(p.input.row(row), count, step);
    }
    for (int64_t row = first; row < end; ++row) {
      const Vec inverse = splat(1 / p.facts[row].scale);
      const float* from = p.input.row(row);
      auto* to = reinterpret_cast<int16_t*>(p.output.row(row));
      for_each_vector(count, [&](int64_t k, auto lanes) RUNNEL_INLINE {
        const Vec rounded = hn::MulAdd(lanes.load(from + k), inverse, splat(kRounder));
        store_codes(as_ints(rounded) - as_ints(splat(kRounder)), to + k, lanes);
      });
      if (count % 2 != 0) std::memset(to + count, 0, sizeof(int16_t));
    }
  }
}

void add_scaled_product_kernels(Kernels& kernels) {
  kernels.scale_to_int16 = scale_to_int16;
  if (has_dot_products(kernels.isa)) kernels.multiply_int16 = Tiling<ScaledKernel<NativeDot>>::run;
#if HWY_TARGET == HWY_AVX2  // Processors with AVX-512 but no VNNI have no port to spare for the additions.
  if (!has_dot_products(kernels.isa)) kernels.multiply_int16 = Tiling<ScaledKernel<PlainDot>>::run;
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

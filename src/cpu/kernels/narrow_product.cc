// Float products with weights that stay as narrow as they are stored, and become floats in registers.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/narrow_product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/codes-inl.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

// Each kind of weights gives vector `v` of step `j` within one row of words, which is `kVectors` wide.

/// The steps lie one after another.
template <class Half>
struct Halves {
  static constexpr int kPerWord = 2;
  static constexpr bool kAreCodes = false;

  template <int kVectors>
  static HWY_INLINE Vec load(const float* words, int j, int v) {
    return load_halves(reinterpret_cast<const Half*>(words) + (j * kVectors + v) * kLanes);
  }
};

/// A word holds one column's codes, from the low bits up.
template <int kBits>
struct Fields {
  static constexpr int kPerWord = 32 / kBits;
  static constexpr bool kAreCodes = true;

  template <int kVectors>
  static HWY_INLINE Vec load(const float* words, int j, int v) {
    const hn::RebindToUnsigned<Tag> tag;
    const auto shifted = hn::ShiftRightSame(hn::BitCast(tag, Whole::load(words + v * kLanes)), j * kBits);
#if HWY_TARGET == HWY_AVX3  // A permutation looks at four bits alone, and so masks and converts at once.
    if (kBits == 4) return Vec{_mm512_maskz_permutexvar_ps(0xFFFF, shifted.raw, hn::Iota(kTag, 0).raw)};
#endif
    return to_floats(hn::BitCast(kIntTag, hn::And(shifted, hn::Set(tag, (1U << kBits) - 1))));
  }
};

template <int kVectors>
struct BlockParameters {
  Vec scales[kVectors];
  Vec zero_points[kVectors];

  HWY_INLINE BlockParameters(const NarrowPanel& panel, int64_t block) {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int64_t at = (block * kVectors + v) * kLanes;
      scales[v] = Whole::load(panel.scales + at);
      zero_points[v] = to_floats(load_codes(panel.zero_points + at, Whole{}));
    }
  }
};

/// Calls `visit(block, its words)` for each block of the parameters that `words` touch.
HWY_INLINE void for_each_block(const NarrowPanel& panel, Range words, const auto& visit) {
  for (int64_t block = words.begin / panel.block_words; block * panel.block_words < words.end; ++block) {
    visit(block, Range{std::max(words.begin, block * panel.block_words),
                       std::min(words.end, (block + 1) * panel.block_words)});
  }
}

template <class Weights, int kVectors>
void widen_vectors(const WidenPanel& given) {
  const WidenPanel p = given;  // A copy, which the stores cannot alias.
  constexpr int64_t kWidth = kVectors * kLanes;
  Vec column_factors[kVectors];
  RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
    column_factors[v] = p.column_factors != nullptr ? Whole::load(p.column_factors + v * kLanes) : splat(1);
  }
  const auto widen_words = [&](Range words, const auto& real) RUNNEL_INLINE {
    for (int64_t word = words.begin; word < words.end; ++word) {
      RUNNEL_UNROLL for (int j = 0; j < Weights::kPerWord; ++j) {
        const int64_t k = word * Weights::kPerWord + j;
        const Vec row_factor = splat(p.row_factors != nullptr ? p.row_factors[k] : 1);
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Vec weight = real(Weights::template load<kVectors>(p.panel.words + word * kWidth, j, v), v);
          Whole::store(weight * row_factor * column_factors[v],
                       p.to + (k - p.words.begin * Weights::kPerWord) * kWidth + v * kLanes);
        }
      }
    }
  };
  if constexpr (!Weights::kAreCodes)
    return widen_words(p.words, [](Vec weight, int /*v*/) RUNNEL_INLINE { return weight; });
  for_each_block(p.panel, p.words, [&](int64_t block, Range words) RUNNEL_INLINE {
    const BlockParameters<kVectors> of(p.panel, block);
    widen_words(words, [&](Vec code, int v) RUNNEL_INLINE { return (code - of.zero_points[v]) * of.scales[v]; });
  });
}

template <class Weights>
void widen(const WidenPanel& p) {
  p.width == kLanes ? widen_vectors<Weights, 1>(p) : widen_vectors<Weights, 2>(p);
}

/// Adds the products over some words. Two sets of sums keep enough additions in flight for a single row.
template <class Weights, int kRows, int kVectors>
HWY_INLINE void sum_words(const RowPointers<kRows>& a, const float* panel, Range words,
                          Vec (&totals)[kRows][kVectors]) {
  Vec sums[2][kRows][kVectors];
  RUNNEL_UNROLL for (int i = 0; i < 2 * kRows * kVectors; ++i) sums[i % 2][i / 2 % kRows][i / 2 / kRows] = zero();
  for (int64_t word = words.begin; word < words.end; ++word) {
    const float* b = panel + word * kVectors * kLanes;
    prefetch_stream(b, kVectors * kLanes);
    RUNNEL_UNROLL for (int j = 0; j < Weights::kPerWord; ++j) {
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec weight = Weights::template load<kVectors>(b, j, v);
        RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
          sums[j % 2][r][v] = hn::MulAdd(splat(a.row(r)[word * Weights::kPerWord + j]), weight, sums[j % 2][r][v]);
        }
      }
    }
  }
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) totals[r][v] = sums[0][r][v] + sums[1][r][v];
  }
}

template <class Weights>
struct FewRowsKernel {
  static constexpr int kMostVectors = Kernels::kPairedVectors;
  static constexpr int tile_rows(int /*vectors*/) { return kRegisters / 8; }
  static constexpr int64_t lookaheads(int /*vectors*/, int64_t /*depth*/) { return 1; }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& /*lookahead*/) {
    const NarrowPanel& panel = *p.narrow;
    const Range all_words{0, p.run_length};
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      const RowPointers<kRows> a(p.a.as<float>().from(first_row));
      Vec totals[kRows][kVectors];
      sum_words<Weights>(a, panel.words, Weights::kAreCodes ? Range{} : all_words, totals);
      for_each_block(panel, Weights::kAreCodes ? all_words : Range{}, [&](int64_t block, Range words) RUNNEL_INLINE {
        Vec sums[kRows][kVectors];
        sum_words<Weights>(a, panel.words, words, sums);
        const BlockParameters<kVectors> of(panel, block);
        RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
          const Vec input_sum = splat(a.row(r)[all_words.end * Weights::kPerWord + block]);
          RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
            totals[r][v] =
                hn::MulAdd(hn::NegMulAdd(input_sum, of.zero_points[v], sums[r][v]), of.scales[v], totals[r][v]);
          }
        }
      });
      finish_tile(p, first_row, totals);
    }
  }
};

template <class Weights>
constexpr NarrowKernels kKernelsFor = {widen<Weights>, Tiling<FewRowsKernel<Weights>>::run, nullptr};

void add_narrow_product_kernels(Kernels& kernels) {
  kernels.narrow = {NarrowKernels{}, kKernelsFor<Halves<hwy::bfloat16_t>>, kKernelsFor<Fields<8>>,
                    kKernelsFor<Fields<4>>};
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128  // Highway's emulation does not keep infinities.
  kernels.narrow[0] = kKernelsFor<Halves<hwy::float16_t>>;
#endif
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_narrow_product_kernels)
}  // namespace runnel::cpu
#endif

// The plain micro-kernels.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

/// The sums of neighbouring lanes, of `low` and then of `high`.
template <class V>
HWY_INLINE V add_neighbours(V low, V high) {
  return ConcatEven(hn::DFromV<V>(), high, low) + ConcatOdd(hn::DFromV<V>(), high, low);
}

/// With `kSteps` of 2, the weights are folded: the even lanes take one step of the depth and the odd ones the next.
template <int kSteps>
struct PlainKernel {
  // A tile keeps its sums, one row of the panel and one element of `a` in registers: 6 x 4 + 4 + 1 of 32, or
  // 6 x 2 + 2 + 1 of 16. Narrower panels take more rows, so that enough sums are in flight.
  static constexpr int kMostVectors = kPanelVectors;
  static constexpr int tile_rows(int vectors) { return vectors == kMostVectors ? 6 : 8; }

  /// Enough for two tiles to fetch a whole panel.
  static constexpr int64_t lookaheads(int vectors, int64_t depth) {
    return depth / kSteps * ceil_div(vectors * kLanes, 32);
  }

  template <int kVectors>
  static HWY_INLINE Vec unfolded(const Vec (&sums)[kVectors], int v) {
    if constexpr (kSteps == 1) {
      return sums[v];
    } else {
      return add_neighbours(sums[2 * v], sums[std::min(2 * v + 1, kVectors - 1)]);
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    constexpr int kResults = ceil_div(kVectors, kSteps);
    Lookahead ahead = lookahead;
    const int64_t run_length = p.run_length;
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      prefetch_tile<kRows, kResults>(p, first_row);
      Vec sums[kRows][kVectors];
      RUNNEL_UNROLL for (auto& row : sums) { RUNNEL_UNROLL for (Vec& sum : row) sum = zero(); }
      const RowPointers<kRows> a(p.a.as<float>().from(first_row));
      const float* b = p.b;
      for (const int64_t start : p.runs) {
        for (int64_t k = start; k < start + run_length; k += kSteps, b += kVectors * kLanes) {
          keep_in_one_register(k);
          ahead.advance<kRows, lookaheads(kVectors, kSteps)>(b, kVectors * kLanes);
          add_products<kSteps>(a, k, b, sums);
        }
      }
      Vec results[kRows][kResults];
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
        RUNNEL_UNROLL for (int v = 0; v < kResults; ++v) results[r][v] = unfolded(sums[r], v);
      }
      finish_tile(p, first_row, results);
    }
    lookahead = ahead;
  }
};

HWY_NOINLINE void multiply_twins(const PanelProduct& p) {
  const RowPointers<1> a(p.a.as<float>());
  Vec sums[2][1][2] = {{{zero(), zero()}}, {{zero(), zero()}}};
  int64_t at = 0;
  for (const int64_t start : p.runs) {
    for (int64_t k = start; k < start + p.run_length; ++k, at += 2 * kLanes) {
      add_products(a, k, p.b + at, sums[0]);
      add_products(a, k, p.twin + at, sums[1]);
    }
  }
  finish_twins(p, sums[0], sums[1]);
}

void multiply_panel(const PanelProduct& p) {
  if (kTakesTwinPanels && p.twin != nullptr) return multiply_twins(p);
  Tiling<PlainKernel<1>>::run(p);
}

/// Each row's products with one column, summed along the vectors and then across them.
template <int kRows>
HWY_INLINE void multiply_column(const PanelProduct& p, int64_t first_row, int64_t column) {
  const RowPointers<kRows> a(p.a.as<float>().from(first_row));
  const float* b = p.b + column * p.run_length * std::ssize(p.runs);
  Vec sums[kRows];
  RUNNEL_UNROLL for (Vec& sum : sums) sum = zero();
  for (const int64_t start : p.runs) {
    for_each_vector(p.run_length, [&](int64_t k, auto lanes) RUNNEL_INLINE {
      const Vec weights = lanes.load(b + k);
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r] =
          hn::MulAdd(lanes.load(a.row(r) + start + k), weights, sums[r]);
    });
    b += p.run_length;
  }
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
    float sum = sum_of_lanes(sums[r]);
    if (p.bias != nullptr) sum += p.bias[column];
    if (p.addend.data != nullptr) sum += p.addend.as<float>().row(first_row + r)[column];
    p.c.as<float>().row(first_row + r)[column] = std::min(std::max(sum, p.bounds.low), p.bounds.high);
  }
}

void multiply_columns(const PanelProduct& given) {
  const PanelProduct p = given;  // A copy, which the stores cannot alias.
  int64_t row = 0;
  for (; row + kMostTileRows <= p.extent.rows; row += kMostTileRows) {
    for (int64_t column = 0; column < p.extent.columns; ++column) multiply_column<kMostTileRows>(p, row, column);
  }
  for (; row < p.extent.rows; ++row) {
    for (int64_t column = 0; column < p.extent.columns; ++column) multiply_column<1>(p, row, column);
  }
}

void add_product_kernels(Kernels& kernels) {
  kernels.multiply_columns = multiply_columns;
  kernels.lanes = kLanes;
  kernels.panel_vectors = kPanelVectors;
  kernels.tile_rows = PlainKernel<1>::tile_rows(kPanelVectors);
  kernels.takes_twin_panels = kTakesTwinPanels;
  kernels.multiply_panel = multiply_panel;
#if HWY_TARGET == HWY_AVX3
  kernels.multiply_folded = Tiling<PlainKernel<2>, kLanes / 2>::run;
#endif
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_product_kernels)
}  // namespace runnel::cpu
#endif

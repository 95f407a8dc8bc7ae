// The micro-kernel behind every product.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/product.cc"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <utility>

#include "base/range.h"
#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

// A tile keeps its sums, one row of the panel and one element of `a` in registers: 6 x 4 + 4 + 1 of 32, or
// 6 x 2 + 2 + 1 of 16. Narrower panels take more rows, so that enough sums are in flight.
constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;
constexpr int tile_rows(int vectors) { return vectors == kPanelVectors ? 6 : 8; }

/// Walks over memory that is needed next, a few bytes for each step of the arithmetic.
struct Lookahead {
  const char* next;
  int64_t step;

  HWY_INLINE void advance() {
    __builtin_prefetch(next, 0, /*into the second level*/ 2);
    next += step;
  }
};

/// Reads and writes a row as wide as the panel, whose last vector may be partial.
template <int kVectors>
struct PanelColumns {
  Part last;

  explicit PanelColumns(const PanelProduct& p) : last{p.extent.columns - (kVectors - 1) * kLanes} {}

  HWY_INLINE Vec load(const float* row, int v) const {
    return v + 1 < kVectors ? Whole::load(row + v * kLanes) : last.load(row + v * kLanes);
  }
  HWY_INLINE void store(Vec values, float* row, int v) const {
    v + 1 < kVectors ? Whole::store(values, row + v * kLanes) : last.store(values, row + v * kLanes);
  }
};

template <int kRows, int kVectors>
HWY_INLINE void store_tile(const PanelProduct& p, int64_t first_row, Vec (&sums)[kRows][kVectors]) {
  const PanelColumns<kVectors> columns(p);
  const ConstRows addend = p.addend.from(first_row);
  if (addend.data != nullptr) {
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += columns.load(addend.row(r), v);
    }
  }
  const Vec low = splat(p.bounds.low);
  const Vec high = splat(p.bounds.high);
  const Rows c = p.c.from(first_row);
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) columns.store(clamp(sums[r][v], low, high), c.row(r), v);
  }
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const PanelProduct& p, Range rows, Lookahead& lookahead) {
  const PanelColumns<kVectors> columns(p);
  Lookahead ahead = lookahead;
  for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
    Vec sums[kRows][kVectors];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec bias = p.bias != nullptr ? columns.load(p.bias, v) : zero();
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = bias;
    }

    const ConstRows a = p.a.from(first_row);
    const float* b = p.b;
    const int64_t depth = p.depth;
    for (int64_t k = 0; k < depth; ++k, b += kVectors * kLanes) {
      ahead.advance();
      Vec weights[kVectors];
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Whole::load(b + v * kLanes);
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec x = splat(a.row(r)[k]);
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
      }
    }
    store_tile(p, first_row, sums);
  }
  lookahead = ahead;
}

using TileKernel = void (*)(const PanelProduct&, Range, Lookahead&);

/// By the number of rows, less one.
template <int kVectors, size_t... kIndex>
constexpr std::array<TileKernel, 8> tiles_of_width(std::index_sequence<kIndex...> /*rows*/) {
  return {multiply_tiles<kIndex + 1, kVectors>...};
}

template <size_t... kIndex>
constexpr auto all_tiles(std::index_sequence<kIndex...> /*vectors*/) {
  return std::array{tiles_of_width<kIndex + 1>(std::make_index_sequence<tile_rows(kIndex + 1)>())...};
}

void multiply_panel(const PanelProduct& p) {
  static constexpr auto kTiles = all_tiles(std::make_index_sequence<kPanelVectors>());
  constexpr int64_t kLine = 64;
  const auto vectors = static_cast<int>(ceil_div(p.extent.columns, kLanes));

  // Tiles of two neighbouring heights, since a last tile of one or two rows would run far below the peak.
  const int64_t tiles = ceil_div(p.extent.rows, tile_rows(vectors));
  const int64_t height = p.extent.rows / tiles;
  const int64_t taller_end = (p.extent.rows - tiles * height) * (height + 1);
  const int64_t upcoming_bytes = p.upcoming_count * static_cast<int64_t>(sizeof(float));
  Lookahead lookahead{reinterpret_cast<const char*>(p.upcoming),
                      std::min(kLine, ceil_div(upcoming_bytes, tiles * p.depth))};
  if (taller_end > 0) kTiles[vectors - 1][height](p, {0, taller_end}, lookahead);
  kTiles[vectors - 1][height - 1](p, {taller_end, p.extent.rows}, lookahead);
}

void add_product_kernels(Kernels& kernels) {
  kernels.lanes = kLanes;
  kernels.panel_vectors = kPanelVectors;
  kernels.tile_rows = tile_rows(kPanelVectors);
  kernels.multiply_panel = multiply_panel;
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_product_kernels)
}  // namespace runnel::cpu
#endif

// What the micro-kernels share: cutting rows into tiles, and finishing a tile.
#if defined(RUNNEL_CPU_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_TILE_INL_H
#undef RUNNEL_CPU_KERNELS_TILE_INL_H
#else
#define RUNNEL_CPU_KERNELS_TILE_INL_H
#endif

#include <algorithm>
#include <utility>

#include "base/range.h"
#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

inline constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;
inline constexpr bool kTakesTwinPanels = HWY_TARGET == HWY_AVX2;
inline constexpr int kMostTileRows = 8;
inline constexpr int64_t kWord = 4;

/// Asks for what lies a page further on, since the processor's own prefetching stops at the end of each.
HWY_INLINE void prefetch_stream(const float* now, int64_t floats) {
  constexpr int64_t kPage = 1024;
  RUNNEL_UNROLL for (int64_t i = 0; i < floats; i += 16) __builtin_prefetch(now + kPage + i);
}

/// Walks over memory that is needed next, a few bytes for each step of the arithmetic.
struct Lookahead {
  const char* next;
  int64_t step;

  /// Spreads what is upcoming over that many steps, at no more than a cache line each.
  static HWY_INLINE Lookahead over(const PanelProduct& p, int64_t steps) {
    constexpr int64_t kLine = 64;
    const int64_t bytes = p.upcoming_count * kWord;
    return {reinterpret_cast<const char*>(p.upcoming), bytes > 0 ? std::min(kLine, ceil_div(bytes, steps)) : 0};
  }

  /// For a step of a tile that reads `floats` of the panel at `b`. One or two rows read a panel faster than the next
  /// could arrive, and look just ahead of themselves instead.
  template <int kRows, int kTimes>
  HWY_INLINE void advance(const float* b, int64_t floats) {
    if constexpr (kRows <= 2) return prefetch_stream(b, floats);
    RUNNEL_UNROLL for (int i = 0; i < kTimes; ++i) {
      __builtin_prefetch(next, 0, /*into the second level*/ 2);
      next += step;
      keep_in_one_register(next);
    }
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

/// A register for the start of each row, so that an element's address is one of them plus the shared index.
template <int kRows, class T = float>
struct RowPointers {
  std::array<const T*, kRows> rows;

  HWY_INLINE explicit RowPointers(RowsOf<const T> a) {
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = a.row(r);
      keep_in_one_register(rows[r]);
    }
  }

  HWY_INLINE const T* row(int r) const { return rows[r]; }
};

template <class Half>
HWY_INLINE Vec load_halves(const Half* from) {
  return hn::PromoteTo(kTag, hn::LoadU(hn::Rebind<Half, Tag>(), from));
}

/// Repeats one float, or two neighbours, across a vector.
template <int kCount>
HWY_INLINE Vec repeat(const float* from) {
  if constexpr (kCount == 1) {
    return splat(*from);
  } else {
    std::conditional_t<kCount == 2, double, void> pair = 0;
    std::memcpy(&pair, from, sizeof(pair));
    return hn::BitCast(kTag, hn::Set(hn::Repartition<decltype(pair), Tag>(), pair));
  }
}

/// One plain step of the depth, or two folded ones: column `k` of `a` times the row of the panel at `b`.
template <int kSteps = 1, int kRows, int kVectors>
HWY_INLINE void add_products(const RowPointers<kRows>& a, int64_t k, const float* b, Vec (&sums)[kRows][kVectors]) {
  Vec weights[kVectors];
  RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Whole::load(b + v * kLanes);
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
    const Vec x = repeat<kSteps>(a.row(r) + k);
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
  }
}

/// Asks for the lines that `finish_tile` will need, which may be far away, while the tile is being summed.
template <int kRows, int kVectors>
HWY_INLINE void prefetch_tile(const PanelProduct& p, int64_t first_row) {
  constexpr int64_t kLine = 64;
  const AnyRows tile = p.addend.data != nullptr ? p.addend.from(first_row) : p.c.from(first_row);
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
    RUNNEL_UNROLL for (int64_t i = 0; i < kVectors * kLanes * kWord; i += kLine) __builtin_prefetch(tile.row(r) + i);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish_tile(const PanelProduct& p, int64_t first_row, Vec (&sums)[kRows][kVectors]) {
  const PanelColumns<kVectors> columns(p);
  const auto update = [&](const auto& change) RUNNEL_INLINE {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = change(sums[r][v], r, v);
    }
  };
  if (p.scales != nullptr) {
    update([&](Vec sum, int /*r*/, int v) RUNNEL_INLINE { return sum * columns.load(p.scales, v); });
  }
  if (p.bias != nullptr) update([&](Vec sum, int /*r*/, int v) RUNNEL_INLINE { return sum + columns.load(p.bias, v); });
  if (const ConstRows addend = p.addend.as<float>().from(first_row); addend.data != nullptr) {
    update([&](Vec sum, int r, int v) RUNNEL_INLINE { return sum + columns.load(addend.row(r), v); });
  }
  if (p.bounds.low != -HUGE_VALF) {
    update([&](Vec sum, int, int) RUNNEL_INLINE { return at_least(sum, splat(p.bounds.low)); });
  }
  if (p.bounds.high != HUGE_VALF) {
    update([&](Vec sum, int, int) RUNNEL_INLINE { return at_most(sum, splat(p.bounds.high)); });
  }

  const Rows c = p.c.as<float>().from(first_row);
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) columns.store(sums[r][v], c.row(r), v);
  }
}

/// For one row of twin panels.
HWY_INLINE void finish_twins(const PanelProduct& p, const Vec (&first)[1][2], const Vec (&second)[1][2]) {
  Vec sums[1][4] = {{first[0][0], first[0][1], second[0][0], second[0][1]}};
  finish_tile(p, 0, sums);
}

/// Runs a micro-kernel over all the rows of a product. `Kernel` has kMostVectors, tile_rows(vectors),
/// lookaheads(vectors, depth) for how often one tile advances the lookahead, and multiply<rows, vectors>.
template <class Kernel, int64_t kVectorColumns = kLanes>
class Tiling {
 public:
  static void run(const PanelProduct& p) {
    const int vectors = vectors_of(p);
    const int64_t steps = Kernel::lookaheads(vectors, std::ssize(p.runs) * p.run_length);
    Lookahead lookahead = Lookahead::over(p, count_tiles(p.extent.rows, vectors) * steps);
    run_rows(p, {0, p.extent.rows}, lookahead);
  }

  /// In tiles of two neighbouring heights, since a last tile of one or two rows would run far below the peak.
  static HWY_INLINE void run_rows(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    static constexpr auto kTiles = all_widths(std::make_index_sequence<Kernel::kMostVectors>());
    const int vectors = vectors_of(p);
    const int64_t tiles = count_tiles(rows.size(), vectors);
    const int64_t height = tiles == 1 ? rows.size() : rows.size() / tiles;
    const int64_t taller_end = rows.begin + (rows.size() - tiles * height) * (height + 1);
    if (taller_end > rows.begin) kTiles[vectors - 1][height](p, {rows.begin, taller_end}, lookahead);
    kTiles[vectors - 1][height - 1](p, {taller_end, rows.end}, lookahead);
  }

 private:
  using Tiles = void (*)(const PanelProduct&, Range rows, Lookahead&);

  static HWY_INLINE int vectors_of(const PanelProduct& p) {
    return static_cast<int>(ceil_div(p.extent.columns, kVectorColumns));
  }

  static HWY_INLINE int64_t count_tiles(int64_t rows, int vectors) {
    static constexpr std::array kHeights = {Kernel::tile_rows(1), Kernel::tile_rows(2), Kernel::tile_rows(3),
                                            Kernel::tile_rows(4)};
    return rows <= kHeights[vectors - 1] ? 1 : ceil_div(rows, kHeights[vectors - 1]);
  }

  template <int kVectors, size_t... kRowIndex>
  static constexpr std::array<Tiles, kMostTileRows> all_heights(std::index_sequence<kRowIndex...> /*rows*/) {
    return {Kernel::template multiply<kRowIndex + 1, kVectors>...};
  }

  template <size_t... kIndex>
  static constexpr auto all_widths(std::index_sequence<kIndex...> /*vectors*/) {
    return std::array{all_heights<kIndex + 1>(std::make_index_sequence<Kernel::tile_rows(kIndex + 1)>())...};
  }
};

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

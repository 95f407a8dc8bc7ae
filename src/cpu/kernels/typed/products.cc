// Products of float64, and thin products of either float type.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/typed/products.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/typed/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::typed::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<double>;
using Vec = hn::Vec<Tag>;

constexpr Tag kTag;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kTag));

// The sums, one row of the panel and one element of `a` take 6 x 4 + 4 + 1 of 32 registers, or 6 x 2 + 2 + 1 of 16.
constexpr int kTileRows = 6;
constexpr int kPanelVectors = cpu::HWY_NAMESPACE::kRegisters / 8;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

/// Writes a whole tile. Rows of `a` past the last repeat it.
template <int kVectors>
HWY_NOINLINE void multiply_tile(RowsOf<const double> a, int64_t rows, const double* b, int64_t depth, RowsOf<double> y,
                                bool accumulates) {
  const double* a_rows[kTileRows];
  Vec sums[kTileRows][kVectors];
  RUNNEL_UNROLL for (int r = 0; r < kTileRows; ++r) {
    a_rows[r] = a.row(std::min<int64_t>(r, rows - 1));
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = hn::Zero(kTag);
      __builtin_prefetch(y.row(r) + v * kLanes);
    }
  }
  for (int64_t k = 0; k < depth; ++k, b += kPanelWidth) {
    keep_in_one_register(k);
    Vec weights[kVectors];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = hn::LoadU(kTag, b + v * kLanes);
    RUNNEL_UNROLL for (int r = 0; r < kTileRows; ++r) {
      const Vec factor = hn::Set(kTag, a_rows[r][k]);
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, weights[v], sums[r][v]);
    }
  }
  RUNNEL_UNROLL for (int r = 0; r < kTileRows; ++r) {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      double* place = y.row(r) + v * kLanes;
      hn::StoreU(accumulates ? sums[r][v] + hn::LoadU(kTag, place) : sums[r][v], kTag, place);
    }
  }
}

/// A tile at the edge of the result goes through a copy.
void multiply_edge(RowsOf<const double> a, const double* b, int64_t depth, RowsOf<double> y, Extent extent,
                   bool accumulates) {
  std::array<double, kTileRows * kPanelWidth> storage;
  const RowsOf<double> tile{storage.data(), kPanelWidth};
  (extent.columns <= kLanes ? multiply_tile<1> : multiply_tile<kPanelVectors>)(a, extent.rows, b, depth, tile, false);
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t i = 0; i < extent.columns; ++i) y.row(row)[i] = tile.row(row)[i] + (accumulates ? y.row(row)[i] : 0);
  }
}

void multiply_float64(const RowProduct& p, bool accumulates) {
  for (int64_t row = 0; row < p.extent.rows; row += kTileRows) {
    const RowsOf<const double> a = p.a.as<double>().from(row);
    for (int64_t column = 0; column < p.extent.columns; column += kPanelWidth) {
      const Extent tile{std::min<int64_t>(kTileRows, p.extent.rows - row),
                        std::min(kPanelWidth, p.extent.columns - column)};
      const double* b = p.b.as<double>().row(column / kPanelWidth);
      const RowsOf<double> y = p.y.as<double>().from(row, column);
      if (tile.rows == kTileRows && tile.columns == kPanelWidth) {
        multiply_tile<kPanelVectors>(a, kTileRows, b, p.depth, y, accumulates);
      } else {
        multiply_edge(a, b, p.depth, y, tile, accumulates);
      }
    }
  }
}

/// Adds `kRows` rows of `b`, each times its element of `a`.
template <int kRows, class T>
HWY_INLINE void add_rows(const T* a, RowsOf<T> b, T* y, int64_t count) {
  const hn::ScalableTag<T> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  std::array<T, kRows> factors;
  std::copy_n(a, kRows, factors.begin());
  const auto add_at = [&](int64_t i, auto lanes) RUNNEL_INLINE {
    auto sum = hn::Zero(lanes);
    RUNNEL_UNROLL for (int k = 0; k < kRows; ++k) {
      sum = hn::MulAdd(hn::Set(lanes, factors[k]), hn::LoadU(lanes, b.row(k) + i), sum);
    }
    hn::StoreU(sum + hn::LoadU(lanes, y + i), lanes, y + i);
  };
  int64_t i = 0;
  for (; i + kCount <= count; i += kCount) add_at(i, tag);
  one_by_one(i, count, [&](int64_t rest) RUNNEL_INLINE { add_at(rest, hn::CappedTag<T, 1>()); });
}

template <class T>
void multiply_by_rows(const RowProduct& given) {
  constexpr int kTogether = 8;
  const RowProduct p = given;  // A copy, which the stores cannot alias.
  const auto [a, b, y] = std::array{p.a.as<T>(), p.b.as<T>(), p.y.as<T>()};
  for (int64_t row = 0; row < p.extent.rows; ++row) std::fill_n(y.row(row), p.extent.columns, 0);
  for (int64_t k = 0; k < p.depth;) {
    const bool is_whole = k + kTogether <= p.depth;
    for (int64_t row = 0; row < p.extent.rows; ++row) {
      if (is_whole) {
        add_rows<kTogether>(a.row(row) + k, b.from(k), y.row(row), p.extent.columns);
      } else {
        add_rows<1>(a.row(row) + k, b.from(k), y.row(row), p.extent.columns);
      }
    }
    k += is_whole ? kTogether : 1;
  }
}

template <class T>
HWY_NOINLINE T dot(const T* a, const T* b, int64_t count) {
  const hn::ScalableTag<T> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  hn::Vec<decltype(tag)> sums[4] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag), hn::Zero(tag)};
  int64_t i = 0;
  const auto add_next = [&](auto& sum) RUNNEL_INLINE {
    sum = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i), sum);
    i += kCount;
  };
  while (i + 4 * kCount <= count) {
    RUNNEL_UNROLL for (auto& sum : sums) add_next(sum);
  }
  RUNNEL_KEEP_LOOP while (i + kCount <= count) add_next(sums[0]);
  T total = hn::GetLane(hn::SumOfLanes(tag, (sums[0] + sums[1]) + (sums[2] + sums[3])));
  one_by_one(i, count, [&](int64_t k) RUNNEL_INLINE { total += a[k] * b[k]; });
  return total;
}

template <class T>
void multiply_by_columns(const RowProduct& p) {
  for (int64_t column = 0; column < p.extent.columns; ++column) {
    for (int64_t row = 0; row < p.extent.rows; ++row) {
      p.y.as<T>().row(row)[column] = dot<T>(p.a.as<T>().row(row), p.b.as<T>().row(column), p.depth);
    }
  }
}

ThinProducts thin_products(DType dtype) {
  return for_type<float, double>(dtype,
                                 []<class T>() { return ThinProducts{multiply_by_rows<T>, multiply_by_columns<T>}; });
}

void add_product_kernels(Kernels& kernels) {
  kernels.thin_products = thin_products;
  kernels.float64_panel_width = kPanelWidth;
  kernels.multiply_float64 = multiply_float64;
}

}  // namespace
}  // namespace runnel::cpu::typed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu::typed {
RUNNEL_EXPORT_KERNELS(add_product_kernels)
}  // namespace runnel::cpu::typed
#endif

// Transposing elements of any width.
#if defined(RUNNEL_CPU_KERNELS_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_TRANSPOSE_INL_H
#undef RUNNEL_CPU_KERNELS_TRANSPOSE_INL_H
#else
#define RUNNEL_CPU_KERNELS_TRANSPOSE_INL_H
#endif

#include <algorithm>
#include <bit>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

/// With the longer side in the inner loop.
template <class T>
HWY_NOINLINE void copy_plainly(const T* from, Extent from_strides, T* to, Extent to_strides, Extent extent) {
  if (extent.columns < std::min<int64_t>(extent.rows, 16)) {
    for (Extent* pair : {&from_strides, &to_strides, &extent}) std::swap(pair->rows, pair->columns);
  }
  for (int64_t row = 0; row < extent.rows; ++row, from += from_strides.rows, to += to_strides.rows) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < extent.columns; ++i) {
      std::memcpy(to + i * to_strides.columns, from + i * from_strides.columns, sizeof(T));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Of as many rows as 16 bytes hold elements. Each round interleaves the upper half of the rows with the lower.
template <class T>
HWY_INLINE void transpose_square(RowsOf<const T> from, RowsOf<T> to) {
  constexpr int kSide = 16 / sizeof(T);
  const hn::FixedTag<T, kSide> tag;
  hn::Vec<decltype(tag)> rows[kSide];
  RUNNEL_UNROLL for (int r = 0; r < kSide; ++r) rows[r] = hn::LoadU(tag, from.row(r));
  RUNNEL_UNROLL for (int round = 0; round < std::countr_zero(unsigned{kSide}); ++round) {
    hn::Vec<decltype(tag)> woven[kSide];
    RUNNEL_UNROLL for (int r = 0; r < kSide; r += 2) {
      woven[r] = hn::InterleaveLower(tag, rows[r / 2], rows[(r + kSide) / 2]);
      woven[r + 1] = hn::InterleaveUpper(tag, rows[r / 2], rows[(r + kSide) / 2]);
    }
    RUNNEL_UNROLL for (int r = 0; r < kSide; ++r) rows[r] = woven[r];
  }
  RUNNEL_UNROLL for (int r = 0; r < kSide; ++r) hn::StoreU(rows[r], tag, to.row(r));
}

/// A few planes to pixels, as in the colours of an image or a shuffle of channels.
template <int kPlanes, class T>
void interleave(RowsOf<const T> from, T* to, int64_t count) {
  const hn::ScalableTag<T> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  for (int64_t next = 0; next < count; next += kCount) {
    const int64_t i = std::min(next, count - kCount);
    const auto plane = [&](int row) RUNNEL_INLINE { return hn::LoadU(tag, from.row(row) + i); };
    if constexpr (kPlanes == 2) hn::StoreInterleaved2(plane(0), plane(1), tag, to + kPlanes * i);
    if constexpr (kPlanes == 3) hn::StoreInterleaved3(plane(0), plane(1), plane(2), tag, to + kPlanes * i);
  }
}

template <int kPlanes, class T>
void deinterleave(const T* from, RowsOf<T> to, int64_t count) {
  const hn::ScalableTag<T> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  for (int64_t next = 0; next < count; next += kCount) {
    const int64_t i = std::min(next, count - kCount);
    hn::Vec<decltype(tag)> planes[kPlanes];
    if constexpr (kPlanes == 2) hn::LoadInterleaved2(tag, from + kPlanes * i, planes[0], planes[1]);
    if constexpr (kPlanes == 3) hn::LoadInterleaved3(tag, from + kPlanes * i, planes[0], planes[1], planes[2]);
    RUNNEL_UNROLL for (int row = 0; row < kPlanes; ++row) hn::StoreU(planes[row], tag, to.row(row) + i);
  }
}
#endif

/// The extent is that of `from`. The last vectors along each side overlap those before.
template <class T>
HWY_NOINLINE void transpose(RowsOf<const T> from, RowsOf<T> to, Extent extent) {
#if HWY_TARGET != HWY_SCALAR
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));
  if (extent.columns >= kCount && to.stride == extent.rows) {
    if (extent.rows == 2) return interleave<2>(from, to.data, extent.columns);
    if (extent.rows == 3) return interleave<3>(from, to.data, extent.columns);
  }
  if (extent.rows >= kCount && from.stride == extent.columns) {
    if (extent.columns == 2) return deinterleave<2>(from.data, to, extent.rows);
    if (extent.columns == 3) return deinterleave<3>(from.data, to, extent.rows);
  }
  constexpr int64_t kSide = 16 / sizeof(T);
  constexpr int64_t kBand = 4 * kSide;  // Rows that fill a cache line of the result.
  if (extent.rows >= kSide && extent.columns >= kSide) {
    for (int64_t band = 0; band < extent.rows; band += kBand) {
      for (int64_t next_column = 0; next_column < extent.columns; next_column += kSide) {
        const int64_t column = std::min(next_column, extent.columns - kSide);
        for (int64_t next_row = band; next_row < std::min(band + kBand, extent.rows); next_row += kSide) {
          const int64_t row = std::min(next_row, extent.rows - kSide);
          transpose_square<T>({from.row(row) + column, from.stride}, {to.row(column) + row, to.stride});
        }
      }
    }
    return;
  }
#endif
  copy_plainly(from.data, {from.stride, 1}, to.data, {1, to.stride}, extent);
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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

/// Each side has a stride for its rows and one for its columns. Short rows are taken a column at a time.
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
/// The elements in 16 bytes, within which vectors shuffle.
template <class T>
inline constexpr int64_t kBlockLanes = 16 / sizeof(T);

/// `kBlockLanes` elements from each of the rows that lie `stride` apart.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const T* first, int64_t stride) {
  constexpr int64_t kBlocks = hn::MaxLanes(tag) / kBlockLanes<T>;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, first + kBlocks / 2 * stride, stride), load_blocks(half, first, stride));
  }
}

/// `kBlockLanes` columns become whole vectors. Each round interleaves the first half of the vectors with the second.
template <class D, class T>
HWY_INLINE void transpose_tile(D tag, RowsOf<const T> from, RowsOf<T> to) {
  constexpr int kCount = kBlockLanes<T>;
  constexpr int kRounds = std::countr_zero(unsigned{kCount});
  hn::Vec<D> rows[kCount];
  RUNNEL_UNROLL for (int r = 0; r < kCount; ++r) rows[r] = load_blocks(tag, from.row(r), kCount * from.stride);
  RUNNEL_UNROLL for (int round = 0; round < kRounds; ++round) {
    hn::Vec<D> woven[kCount];
    RUNNEL_UNROLL for (int r = 0; r < kCount; r += 2) {
      woven[r] = hn::InterleaveLower(tag, rows[r / 2], rows[(r + kCount) / 2]);
      woven[r + 1] = hn::InterleaveUpper(tag, rows[r / 2], rows[(r + kCount) / 2]);
    }
    RUNNEL_UNROLL for (int r = 0; r < kCount; ++r) rows[r] = woven[r];
  }
  RUNNEL_UNROLL for (int r = 0; r < kCount; ++r) hn::StoreU(rows[r], tag, to.row(r));
}

/// For an extent of at least one tile.
template <class D, class T>
HWY_INLINE void transpose_tiles(D tag, RowsOf<const T> from, RowsOf<T> to, Extent extent) {
  constexpr auto kHeight = static_cast<int64_t>(hn::MaxLanes(tag));
  constexpr int64_t kBand = 4 * kBlockLanes<T>;  // Rows that fill a cache line of the result.
  for (int64_t band = 0; band < extent.rows; band += kBand) {
    for (int64_t next_column = 0; next_column < extent.columns; next_column += kBlockLanes<T>) {
      const int64_t column = std::min(next_column, extent.columns - kBlockLanes<T>);
      for (int64_t next_row = band; next_row < std::min(band + kBand, extent.rows); next_row += kHeight) {
        const int64_t row = std::min(next_row, extent.rows - kHeight);
        transpose_tile<D, T>(tag, {from.row(row) + column, from.stride}, {to.row(column) + row, to.stride});
      }
    }
  }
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
  if (extent.rows >= kBlockLanes<T> && extent.columns >= kBlockLanes<T>) {
    return extent.rows >= kCount ? transpose_tiles(hn::ScalableTag<T>(), from, to, extent)
                                 : transpose_tiles(hn::FixedTag<T, kBlockLanes<T>>(), from, to, extent);
  }
#endif
  copy_plainly(from.data, {from.stride, 1}, to.data, {1, to.stride}, extent);
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

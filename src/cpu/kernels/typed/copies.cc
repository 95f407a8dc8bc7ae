// Copies between strided matrices, by the width of an element.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/typed/copies.cc"
#include <hwy/foreach_target.h>

#include "base/dtype.h"
#include "cpu/kernels/transpose-inl.h"
#include "cpu/kernels/typed/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::typed::HWY_NAMESPACE {
namespace {

using cpu::HWY_NAMESPACE::copy_plainly;
using cpu::HWY_NAMESPACE::transpose;

/// Rows of bytes, in the largest pieces that fit. The last piece of a row overlaps the one before.
template <int64_t kPiece = kLanesOf<uint8_t>>
void copy_rows(ConstCodeRows from, CodeRows to, Extent extent) {
  if constexpr (kPiece > 1) {
    if (extent.columns < kPiece) return copy_rows<kPiece / 2>(from, to, extent);
  }
  const hn::CappedTag<uint8_t, kPiece> tag;
  const int64_t last = extent.columns - kPiece;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto copy_piece = [&](int64_t first) RUNNEL_INLINE {
      if constexpr (hn::MaxLanes(tag) == kPiece) {
        hn::StoreU(hn::LoadU(tag, from.row(row) + first), tag, to.row(row) + first);
      } else {
        std::memcpy(to.row(row) + first, from.row(row) + first, kPiece);
      }
    };
    if constexpr (kPiece == kLanesOf<uint8_t>) {
      for (int64_t first = 0; first < last; first += kPiece) copy_piece(first);
    } else {
      copy_piece(0);
    }
    copy_piece(last);
  }
}

template <class T>
void fill_rows(RowsOf<const T> from, RowsOf<T> to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    cover_indices<kLanesOf<T>>(
        extent.columns, [value = *from.row(row), target = to.row(row)](int64_t i) RUNNEL_INLINE { target[i] = value; });
  }
}

/// At most this many are taken at once, so that short rows of narrow elements still have vectors.
constexpr int64_t kEveryOtherLanes = 16;

template <class T>
void copy_every_other(RowsOf<const T> from, RowsOf<T> to, Extent extent) {
  const hn::CappedTag<T, kEveryOtherLanes> tag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(tag));
  // Vectors stop short of the last element, since what follows it may not be there to read.
  const int64_t last = extent.columns - 1;
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t next = 0; next < last; next += kCount) {
      const int64_t first = std::min(next, last - kCount);
      hn::Vec<decltype(tag)> even;
      hn::Vec<decltype(tag)> odd;
      hn::LoadInterleaved2(tag, from.row(row) + 2 * first, even, odd);
      hn::StoreU(even, tag, to.row(row) + first);
    }
    std::memcpy(to.row(row) + last, from.row(row) + 2 * last, sizeof(T));
  }
}

template <class T>
void copy(const Matrix& from, const Matrix& to, Extent extent) {
  constexpr int64_t kWidth = sizeof(T);
  const RowsOf<const T> source{reinterpret_cast<const T*>(from.data), from.row_stride};
  const RowsOf<T> target{reinterpret_cast<T*>(to.data), to.row_stride};
  if (to.column_stride == 1) {
    if (from.column_stride == 1) {
      return copy_rows({reinterpret_cast<const uint8_t*>(from.data), from.row_stride * kWidth},
                       {reinterpret_cast<uint8_t*>(to.data), to.row_stride * kWidth},
                       {extent.rows, extent.columns * kWidth});
    }
    if (from.column_stride == 0 && extent.columns >= kLanesOf<T>) return fill_rows(source, target, extent);
    if (from.column_stride != 0 && from.row_stride == 1) {
      return transpose<T>({source.data, from.column_stride}, target, {extent.columns, extent.rows});
    }
    if (from.column_stride == 2 && extent.columns > std::min(kEveryOtherLanes, kLanesOf<T>)) {
      return copy_every_other(source, target, extent);
    }
  }
  copy_plainly(source.data, {from.row_stride, from.column_stride}, target.data, {to.row_stride, to.column_stride},
               extent);
}

Copy find_copy(DType dtype) {
  switch (dtype == DType::kString ? 0 : element_size(dtype)) {
    case 1: return copy<uint8_t>;
    case 2: return copy<uint16_t>;
    case 4: return copy<float>;  // Whose transposition the products have too.
    case 8: return copy<uint64_t>;
    default: return nullptr;
  }
}

void add_copy_kernels(Kernels& kernels) { kernels.copy = find_copy; }

}  // namespace
}  // namespace runnel::cpu::typed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu::typed {
RUNNEL_EXPORT_KERNELS(add_copy_kernels)
}  // namespace runnel::cpu::typed
#endif

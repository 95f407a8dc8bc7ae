// How kernels see memory. Strides count elements.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runnel/dtype.hpp"

namespace runnel::cpu {

/// Rows that are contiguous and `stride` apart.
template <class T>
struct RowsOf {
  T* data = nullptr;
  int64_t stride = 0;

  T* row(int64_t index) const { return data + index * stride; }
  /// The part that starts there. Null stays null.
  RowsOf from(int64_t first_row, int64_t first_column = 0) const {
    return data != nullptr ? RowsOf{row(first_row) + first_column, stride} : *this;
  }
  operator RowsOf<const T>() const { return {data, stride}; }  // NOLINT(google-explicit-constructor)
};

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;
using CodeRows = RowsOf<uint8_t>;
using ConstCodeRows = RowsOf<const uint8_t>;

/// The same for code that serves floats and codes alike.
struct AnyRows {
  std::byte* data = nullptr;
  int64_t stride = 0;
  int64_t element_size = sizeof(float);

  AnyRows() = default;
  AnyRows(void* first, int64_t row_stride, int64_t size)
      : data(static_cast<std::byte*>(first)), stride(row_stride), element_size(size) {}
  template <class T>
  AnyRows(RowsOf<T> rows)  // NOLINT(google-explicit-constructor)
      : AnyRows(const_cast<std::remove_const_t<T>*>(rows.data), rows.stride, sizeof(T)) {}

  template <class T>
  RowsOf<T> as() const {
    return {reinterpret_cast<T*>(data), stride};
  }
  std::byte* row(int64_t index) const { return data + index * stride * element_size; }
  AnyRows from(int64_t first_row, int64_t first_column = 0) const {
    return data != nullptr ? AnyRows(row(first_row) + first_column * element_size, stride, element_size) : *this;
  }
  AnyRows with_stride(int64_t row_stride) const { return {data, row_stride, element_size}; }
};

struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;

  /// As one row, if in each operand the rows follow on each other.
  Extent merged_for(const auto&... operands) const {
    return rows > 1 && ((operands.stride == columns) && ...) ? Extent{1, rows * columns} : *this;
  }
};

/// What a kernel clamps its results to before it stores them. NaN stays NaN.
struct Bounds {
  float low = -HUGE_VALF;
  float high = HUGE_VALF;

  bool operator==(const Bounds&) const = default;
};

/// An input of an elementwise kernel. A stride of 0 repeats its row, and `is_splat` repeats each row's first element.
struct Operand : ConstRows {
  bool is_splat = false;

  Operand from(int64_t first_row, int64_t first_column) const {
    return {ConstRows::from(first_row, is_splat ? 0 : first_column), is_splat};
  }
};

/// How numbers are stored: as they are in float32, or as integer codes that stand for `scale * (code - zero_point)`.
struct Coding {
  DType dtype = DType::kFloat32;
  float scale = 1;
  int32_t zero_point = 0;

  bool is_plain() const { return dtype == DType::kFloat32; }
  bool operator==(const Coding&) const = default;
};

/// A pointer further on. Null stays null.
template <class T>
T* advanced(T* pointer, int64_t count) {
  return pointer != nullptr ? pointer + count : nullptr;
}

}  // namespace runnel::cpu

// Walking and copying strided tensors.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/function_ref.h"
#include "runnel/tensor.hpp"

namespace runnel {

/// Where a tensor's elements lie, in elements from some start.
struct Layout {
  Shape shape;
  Strides strides;
  int64_t offset = 0;

  static Layout dense(const Shape& shape);
  static Layout of(const Tensor& tensor) { return {tensor.shape(), tensor.strides()}; }

  bool is_dense() const;
  /// The distance between rows (runs along the last axis), if each is contiguous and they are evenly spaced.
  std::optional<int64_t> row_stride() const;

  /// The same elements in the same order under another shape, if strides can describe that.
  std::optional<Layout> reshaped(const Shape& to) const;
  /// Repeats along new leading axes and axes of size 1.
  Layout broadcast(const Shape& to) const;
  /// `count` positions along `axis`, from `start`, `step` apart.
  Layout sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
  /// Axis `i` of the result is axis `order[i]` of this.
  Layout permuted(std::span<const int> order) const;
};

Strides dense_strides(const Shape& shape);

inline Tensor view_of(const Tensor& tensor, const Layout& layout) {
  return tensor.strided(layout.shape, layout.strides, layout.offset);
}

/// Drops axes of size 1 and joins neighbours that every operand steps through evenly. At least one axis remains.
void merge_axes(Shape& shape, std::span<Strides> operands);

/// The offset of the `index`-th position of `shape`, in row-major order.
int64_t offset_of(int64_t index, const Shape& shape, const Strides& strides);
int64_t offset_of(const Shape& position, const Strides& strides);

/// Visits each position of `shape` in row-major order.
void for_each_position(const Shape& shape, FunctionRef<void(const Shape& position)> visit);

/// Copies `count` elements of any type between strided runs.
void copy_run(DType dtype, const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count);

/// Copies between two views of one type and shape.
void copy_elements(const Tensor& from, const Tensor& to);

/// Whether the address ranges that two tensors span have a byte in common.
bool may_overlap(const Tensor& a, const Tensor& b);

/// A shape seen as [outer, size of one axis, inner].
struct AxisSplit {
  int64_t outer;
  int64_t size;
  int64_t inner;

  AxisSplit(const Shape& shape, int axis)
      : outer(shape.slice(0, axis).count()), size(shape[axis]), inner(shape.slice(axis + 1, shape.rank()).count()) {}

  int64_t index(int64_t o, int64_t position, int64_t i = 0) const { return (o * size + position) * inner + i; }
};

}  // namespace runnel

#include "base/strided.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/error.h"

namespace runnel {
namespace {

template <size_t kWidth>
void copy_bytes(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  constexpr auto kStep = static_cast<int64_t>(kWidth);
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride * kStep, from + i * from_stride * kStep, kWidth);
}

/// The first byte of a tensor that has elements, and the byte after its last.
std::pair<const std::byte*, const std::byte*> address_range(const Tensor& tensor) {
  const auto width = static_cast<int64_t>(element_size(tensor.dtype()));
  const std::byte* first = tensor.data();
  const std::byte* last = first + width;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.dim(axis) - 1) * tensor.strides()[axis] * width;
    (reach < 0 ? first : last) += reach;
  }
  return {first, last};
}

}  // namespace

Strides dense_strides(const Shape& shape) {
  Strides strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_multiply(stride, shape[axis]);
  }
  return strides;
}

Layout Layout::dense(const Shape& shape) { return {shape, dense_strides(shape)}; }

bool Layout::is_dense() const {
  if (std::ranges::count(shape, 0) != 0) return true;
  int64_t expected = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

std::optional<int64_t> Layout::row_stride() const {
  const int64_t columns = shape.empty() ? 1 : shape.back();
  if (is_dense()) return columns;
  const std::optional<Layout> matrix = reshaped({shape.count() / columns, columns});
  if (!matrix || (columns != 1 && matrix->strides[1] != 1)) return std::nullopt;
  return matrix->strides[0];
}

std::optional<Layout> Layout::reshaped(const Shape& to) const {
  Layout result{to, dense_strides(to), offset};
  if (is_dense()) return result;

  // Each new axis must lie within one evenly spaced run of the old ones.
  Shape runs = shape;
  std::array run_strides = {strides};
  merge_axes(runs, run_strides);
  int run = runs.rank() - 1;
  int64_t used = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    if (used == runs[run] && run > 0 && to[axis] != 1) {
      --run;
      used = 1;
    }
    result.strides[axis] = run_strides[0][run] * used;
    used *= to[axis];
    if (runs[run] % used != 0) return std::nullopt;
  }
  return result;
}

Layout Layout::broadcast(const Shape& to) const {
  Layout result{to, Shape::filled(to.rank(), 0), offset};
  const int added = to.rank() - shape.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

Layout Layout::sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  Layout result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

Layout Layout::permuted(std::span<const int> order) const {
  Layout result{{}, {}, offset};
  for (const int axis : order) {
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

void merge_axes(Shape& shape, std::span<Strides> operands) {
  int kept = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = shape[axis];
    if (size == 1) continue;
    const auto continues = [&](const Strides& strides) { return strides[kept - 1] == strides[axis] * size; };
    if (kept > 0 && std::ranges::all_of(operands, continues)) {
      shape[kept - 1] *= size;
    } else {
      shape[kept++] = size;
    }
    for (Strides& strides : operands) strides[kept - 1] = strides[axis];
  }
  shape = kept == 0 ? Shape{1} : shape.slice(0, kept);
  for (Strides& strides : operands) strides = kept == 0 ? Strides{1} : strides.slice(0, kept);
}

int64_t offset_of(int64_t index, const Shape& shape, const Strides& strides) {
  int64_t offset = 0;
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return shape.empty() ? 0 : offset + index * strides[0];
}

int64_t offset_of(const Shape& position, const Strides& strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < position.rank(); ++axis) offset += position[axis] * strides[axis];
  return offset;
}

void for_each_position(const Shape& shape, FunctionRef<void(const Shape&)> visit) {
  Shape position = Shape::filled(shape.rank(), 0);
  for (int64_t left = shape.count(); left > 0; --left) {
    visit(position);
    for (int axis = shape.rank() - 1; axis >= 0 && ++position[axis] == shape[axis]; --axis) position[axis] = 0;
  }
}

void copy_run(DType dtype, const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
              int64_t count) {
  if (count == 0) return;
  if (dtype == DType::kString) {
    const auto* source = reinterpret_cast<const std::string*>(from);
    auto* target = reinterpret_cast<std::string*>(to);
    for (int64_t i = 0; i < count; ++i) target[i * to_stride] = source[i * from_stride];
    return;
  }
  const size_t width = element_size(dtype);
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * width);
    return;
  }
  switch (width) {
    case 1: return copy_bytes<1>(from, from_stride, to, to_stride, count);
    case 2: return copy_bytes<2>(from, from_stride, to, to_stride, count);
    case 4: return copy_bytes<4>(from, from_stride, to, to_stride, count);
    case 8: return copy_bytes<8>(from, from_stride, to, to_stride, count);
    default: return copy_bytes<16>(from, from_stride, to, to_stride, count);
  }
}

void copy_elements(const Tensor& from, const Tensor& to) {
  if (from.dtype() != to.dtype() || from.shape() != to.shape()) {
    fail(ErrorCode::kInternal, "cannot copy {} to {}", from, to);
  }
  if (from.is_dense() && to.is_dense()) return copy_run(from.dtype(), from.data(), 1, to.data(), 1, from.size());
  if (from.size() == 0) return;

  Shape shape = from.shape();
  std::array strides = {from.strides(), to.strides()};
  merge_axes(shape, strides);
  const auto width = static_cast<int64_t>(element_size(from.dtype()));
  for_each_position(shape.slice(0, shape.rank() - 1), [&](const Shape& row) {
    copy_run(from.dtype(), from.data() + offset_of(row, strides[0]) * width, strides[0].back(),
             to.data() + offset_of(row, strides[1]) * width, strides[1].back(), shape.back());
  });
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.size() == 0 || b.size() == 0 || a.space() != b.space()) return false;
  const auto [a_first, a_last] = address_range(a);
  const auto [b_first, b_last] = address_range(b);
  return std::less()(a_first, b_last) && std::less()(b_first, a_last);
}

}  // namespace runnel

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "runnel/dtype.hpp"
#include "runnel/export.hpp"
#include "runnel/shape.hpp"

namespace runnel {

/// Where a tensor's elements live.
struct MemorySpace {
  enum class Kind : uint8_t { kHost, kCuda };

  Kind kind = Kind::kHost;
  uint8_t index = 0;

  bool operator==(const MemorySpace&) const = default;
};

/// A typed, strided view of memory, which may also keep that memory alive. Copies share the elements.
class RUNNEL_API Tensor {
 public:
  Tensor() = default;

  /// A new dense tensor. Its numbers are not initialised; its strings are empty.
  static Tensor empty(DType dtype, const Shape& shape);
  static Tensor zeros(DType dtype, const Shape& shape);

  /// A new dense tensor that holds a copy of `values`, in row-major order.
  template <class Range>
  static Tensor of(const Range& values, const Shape& shape) {
    using Element = typename Range::value_type;
    Tensor tensor = empty(kDTypeOf<Element>, shape);
    tensor.check_fills(values.size());
    std::copy(values.begin(), values.end(), tensor.data<Element>());
    return tensor;
  }
  template <class T>
  static Tensor of(std::initializer_list<T> values, const Shape& shape) {
    return of(std::span(values.begin(), values.size()), shape);
  }
  template <class T>
  static Tensor scalar(const T& value) {
    return of(std::span(&value, 1), {});
  }

  /// Borrows `values` (a span, vector or array), which must outlive the view. Without strides it must hold exactly
  /// the shape's elements; with them, every element that they reach. A view of constant data is read-only.
  template <class Range>
    requires requires(Range&& range) { std::span(range); } && std::ranges::borrowed_range<Range>
  static Tensor view(Range&& values, const Shape& shape, const Strides& strides = {}) {
    const std::span span(values);
    using Element = typename decltype(span)::element_type;
    Tensor tensor = wrap(kDTypeOf<std::remove_const_t<Element>>, span.data(), shape, strides);
    strides.empty() ? tensor.check_fills(span.size()) : tensor.check_within(span.size());
    tensor.read_only_ = std::is_const_v<Element>;
    return tensor;
  }

  /// Describes memory without checking its length. `owner`, if given, is kept for as long as any copy lives.
  static Tensor wrap(DType dtype, const void* data, const Shape& shape, const Strides& strides = {},
                     std::shared_ptr<const void> owner = nullptr, MemorySpace space = {});

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  int rank() const { return shape_.rank(); }
  /// The size of an axis. Negative axes count from the end.
  int64_t dim(int axis) const { return shape_[axis < 0 ? axis + rank() : axis]; }
  /// The number of elements.
  int64_t size() const { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * element_size(dtype_); }
  MemorySpace space() const { return space_; }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_dense() const { return dense_; }
  bool is_read_only() const { return read_only_; }
  /// What keeps the memory alive; null for a borrowed view.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The first element's address, with no check of type, layout or space.
  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }

  /// The elements of a dense host tensor whose type is `T`. Anything else is an error.
  template <class T>
  std::span<const T> values() const& {
    check_readable_as(kDTypeOf<T>);
    return {data<T>(), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<const T> values() const&& = delete;

  template <class T>
  std::span<T> mutable_values() & {
    check_readable_as(kDTypeOf<T>);
    check_writable();
    return {data<T>(), static_cast<size_t>(size_)};
  }

  /// A dense copy in new memory.
  Tensor clone() const;
  /// This tensor if it is dense, else a dense copy.
  Tensor dense() const { return dense_ ? *this : clone(); }
  /// The same elements in another shape; shared if this tensor is dense.
  Tensor reshaped(const Shape& shape) const;
  /// Another view of the same memory, starting `offset` elements on. The caller answers for its bounds.
  Tensor strided(const Shape& shape, const Strides& strides = {}, int64_t offset = 0) const;

  /// Points a borrowed view at other memory of the same layout.
  void rebind(const void* data) { data_ = const_cast<void*>(data); }

 private:
  void check_fills(size_t length) const;
  void check_within(size_t length) const;
  void check_readable_as(DType dtype) const;
  void check_writable() const;

  void* data_ = nullptr;
  int64_t size_ = 0;
  DType dtype_ = DType::kUndefined;
  MemorySpace space_;
  bool dense_ = true;
  bool read_only_ = false;
  std::shared_ptr<const void> owner_;
  Shape shape_;
  Strides strides_;
};

/// The type and shape, as in "float32[1, 1000]".
RUNNEL_API std::string to_string(const Tensor& tensor);

}  // namespace runnel

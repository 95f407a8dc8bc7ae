#include "runnel/tensor.hpp"

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "base/strided.h"

namespace runnel {
namespace {

void require_host(const Tensor& tensor) {
  require(tensor.space() == MemorySpace{}, "the tensor {} is on a GPU, not in host memory", tensor);
}

}  // namespace

Tensor Tensor::empty(DType dtype, const Shape& shape) {
  require(dtype != DType::kUndefined, "a tensor needs an element type");
  const int64_t bytes = checked_multiply(shape.count(), static_cast<int64_t>(element_size(dtype)));
  const std::shared_ptr<std::byte> memory = allocate(bytes);
  if (dtype != DType::kString) return wrap(dtype, memory.get(), shape, {}, memory);

  auto* strings = reinterpret_cast<std::string*>(memory.get());
  std::uninitialized_default_construct_n(strings, shape.count());
  const auto destroy = [memory, count = shape.count()](std::string* first) { std::destroy_n(first, count); };
  return wrap(dtype, strings, shape, {}, std::shared_ptr<std::string>(strings, destroy));
}

Tensor Tensor::zeros(DType dtype, const Shape& shape) {
  Tensor tensor = empty(dtype, shape);
  if (dtype != DType::kString) std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::wrap(DType dtype, const void* data, const Shape& shape, const Strides& strides,
                    std::shared_ptr<const void> owner, MemorySpace space) {
  require(strides.empty() || strides.rank() == shape.rank(), "the strides {} do not suit the shape {}", strides, shape);
  Tensor tensor;
  tensor.rebind(data);
  tensor.size_ = shape.count();
  tensor.dtype_ = dtype;
  tensor.space_ = space;
  tensor.dense_ = strides.empty() || Layout{shape, strides}.is_dense();
  tensor.owner_ = std::move(owner);
  tensor.shape_ = shape;
  tensor.strides_ = tensor.dense_ ? dense_strides(shape) : strides;
  return tensor;
}

Tensor Tensor::clone() const {
  require_host(*this);
  Tensor copy = empty(dtype_, shape_);
  copy_elements(*this, copy);
  return copy;
}

Tensor Tensor::reshaped(const Shape& shape) const {
  require(shape.count() == size_, "cannot reshape {} to {}", *this, shape);
  return dense_ ? strided(shape) : clone().strided(shape);
}

Tensor Tensor::strided(const Shape& shape, const Strides& strides, int64_t offset) const {
  if (size_ == 0) offset = 0;  // An empty tensor's other axes may be too long to count in bytes.
  const std::byte* first = data() + offset * static_cast<int64_t>(element_size(dtype_));
  Tensor view = wrap(dtype_, first, shape, strides, owner_, space_);
  view.read_only_ = read_only_;
  return view;
}

void Tensor::check_fills(size_t length) const {
  require(std::cmp_equal(length, size_), "the shape {} has {} elements, but {} were given", shape_, size_, length);
}

void Tensor::check_within(size_t length) const {
  if (size_ == 0) return;
  int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    require(strides_[axis] >= 0, "the strides {} reach before the first element", strides_);
    last = checked_add(last, checked_multiply(shape_[axis] - 1, strides_[axis]));
  }
  require(std::cmp_less(last, length), "the shape {} with strides {} reaches element {}, but only {} were given",
          shape_, strides_, last, length);
}

void Tensor::check_readable_as(DType dtype) const {
  require(dtype == dtype_, "the tensor holds {}, not {}", dtype_, dtype);
  require(dense_, "the tensor has the strides {}; take dense() first", strides_);
  require_host(*this);
}

void Tensor::check_writable() const { require(!read_only_, "the tensor is a view of constant data"); }

std::string to_string(const Tensor& tensor) { return to_string(tensor.dtype()) + to_string(tensor.shape()); }

}  // namespace runnel

#include "graph/stored_tensor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/range.h"

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little);

void unpack_bits(const Bytes& packed, int width, const Tensor& to) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(packed.data());
  for (int64_t i = 0; i < to.size(); ++i) {
    const int64_t first = i * width / 8;
    const int64_t last = ((i + 1) * width - 1) / 8;
    const unsigned window = bytes[first] | bytes[last] << 8;
    to.data<uint8_t>()[i] = static_cast<uint8_t>(window >> (i * width % 8) & ((1U << width) - 1));
  }
}

}  // namespace

StoredTensor::StoredTensor(DType dtype, const Shape& shape, Bytes bytes)
    : dtype_(dtype), shape_(shape), bytes_(std::move(bytes)) {
  require(dtype != DType::kString, "strings cannot be stored as raw bytes");
  require(std::cmp_equal(bytes_.size(), packed_size(dtype, shape)), "{}{} takes {} bytes, but {} are stored", dtype,
          shape, packed_size(dtype, shape), bytes_.size());
}

int64_t StoredTensor::packed_size(DType dtype, const Shape& shape) {
  return ceil_div(checked_multiply(shape.count(), bit_width(dtype)), 8);
}

Tensor StoredTensor::tensor() const {
  if (tensor_) return *tensor_;
  const int width = bit_width(dtype_);
  const bool aligned = reinterpret_cast<uintptr_t>(bytes_.data()) % element_size(dtype_) == 0;
  if (width >= 8 && aligned && dtype_ != DType::kBool) return Tensor::wrap(dtype_, bytes_.data(), shape_);

  Tensor copy = Tensor::empty(dtype_, shape_);
  if (width < 8) {
    unpack_bits(bytes_, width, copy);
  } else if (dtype_ == DType::kBool) {
    std::transform(bytes_.data(), bytes_.data() + bytes_.size(), copy.data<bool>(),
                   [](std::byte stored) { return stored != std::byte{0}; });
  } else {
    std::copy_n(bytes_.data(), bytes_.size(), copy.data());
  }
  return copy;
}

void StoredTensor::detach() {
  if (tensor_) return;
  const Tensor elements = tensor();
  tensor_ = elements.owner() ? elements : elements.clone();
  release_pages();
  bytes_ = {};
}

}  // namespace runnel

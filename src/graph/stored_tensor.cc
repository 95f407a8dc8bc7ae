#include "graph/stored_tensor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/copy_bytes.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/range.h"

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A larger table stays in its file. A run reads a few of its rows, so it is not checked for damage either.
constexpr size_t kLargestCopied = size_t{1} << 30;

/// Lasting bytes may be a table of which few rows are ever read, so checking must not leave it in memory.
void check_in_place(const Bytes& bytes) {
  if (!bytes.is_lasting()) return bytes.check();
  if (bytes.size() > kLargestCopied) return bytes.part(0, 0).check();
  bytes.for_each_piece([](std::span<const std::byte> /*piece*/) {});
}

Tensor pack_bits(const Tensor& from, int width) {
  Tensor packed = Tensor::zeros(DType::kUint8, {StoredTensor::packed_size(from.dtype(), from.shape())});
  auto* bytes = packed.data<uint8_t>();
  for (int64_t i = 0; i < from.size(); ++i) {
    const unsigned window = (from.data<uint8_t>()[i] & ((1U << width) - 1)) << (i * width % 8);
    bytes[i * width / 8] |= static_cast<uint8_t>(window);
    bytes[((i + 1) * width - 1) / 8] |= static_cast<uint8_t>(window >> 8);
  }
  return packed;
}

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
  if (bytes_.is_mapped() && bytes_.size() > kLargestCopied) bytes_ = bytes_.lasting();
}

int64_t StoredTensor::packed_size(DType dtype, const Shape& shape) {
  return ceil_div(checked_multiply(shape.count(), bit_width(dtype)), 8);
}

Tensor StoredTensor::tensor() const {
  if (tensor_) return *tensor_;
  const int width = bit_width(dtype_);
  const bool aligned = reinterpret_cast<uintptr_t>(bytes_.data()) % element_size(dtype_) == 0;
  if (width >= 8 && aligned && dtype_ != DType::kBool) {
    check_in_place(bytes_);
    return Tensor::wrap(dtype_, bytes_.data(), shape_, {}, bytes_.is_lasting() ? bytes_.owner() : nullptr);
  }

  Tensor copy = Tensor::empty(dtype_, shape_);
  if (width < 8) {
    bytes_.check();
    unpack_bits(bytes_, width, copy);
    return copy;
  }
  copy_bytes(bytes_, copy.data());
  if (dtype_ == DType::kBool) {
    std::replace_if(
        copy.data(), copy.data() + copy.size(), [](std::byte stored) { return stored != std::byte{0}; }, std::byte{1});
  }
  return copy;
}

Bytes StoredTensor::bytes() const {
  if (!tensor_) return bytes_;
  const int width = bit_width(dtype_);
  const Tensor packed = width < 8 ? pack_bits(tensor_->dense(), width) : tensor_->dense();
  return Bytes({packed.data(), packed.byte_size()}, packed.owner());
}

void StoredTensor::detach() {
  if (tensor_ || bytes_.is_lasting()) return;
  const Tensor elements = tensor();
  tensor_ = elements.owner() ? elements : elements.clone();
  release_pages();
  bytes_ = {};
}

}  // namespace runnel

#include "runnel/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/error.h"

namespace runnel {
namespace {

constexpr uint8_t kBoolCode = 6;  // DLPack names it from version 0.8 on.

constexpr auto kCodes = std::to_array<std::pair<DType, uint8_t>>({
    {DType::kFloat16, kDLFloat},
    {DType::kFloat32, kDLFloat},
    {DType::kFloat64, kDLFloat},
    {DType::kBfloat16, kDLBfloat},
    {DType::kInt8, kDLInt},
    {DType::kInt16, kDLInt},
    {DType::kInt32, kDLInt},
    {DType::kInt64, kDLInt},
    {DType::kUint8, kDLUInt},
    {DType::kUint16, kDLUInt},
    {DType::kUint32, kDLUInt},
    {DType::kUint64, kDLUInt},
    {DType::kComplex64, kDLComplex},
    {DType::kComplex128, kDLComplex},
    {DType::kBool, kBoolCode},
});

struct Export {
  Tensor tensor;
  DLManagedTensor managed{};
};

}  // namespace

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  const auto code = std::ranges::find(kCodes, tensor.dtype(), &std::pair<DType, uint8_t>::first);
  require(code != kCodes.end(), "DLPack cannot carry {}", tensor.dtype());
  require(!tensor.is_read_only(), "DLPack cannot say that a tensor is read-only; take clone() first");
  auto* exported = new Export{tensor};
  exported->managed = {
      .dl_tensor = {.data = tensor.data(),
                    .device = {tensor.space() == MemorySpace{} ? kDLCPU : kDLCUDA, tensor.space().index},
                    .ndim = tensor.rank(),
                    .dtype = {code->second, static_cast<uint8_t>(bit_width(tensor.dtype())), 1},
                    .shape = const_cast<int64_t*>(exported->tensor.shape().begin()),
                    .strides = const_cast<int64_t*>(exported->tensor.strides().begin()),
                    .byte_offset = 0},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return &exported->managed;
}

Tensor from_dlpack(DLManagedTensor* managed) {
  require(managed != nullptr, "the DLPack tensor is null");
  const DLTensor& given = managed->dl_tensor;
  const auto code = std::ranges::find_if(kCodes, [&](const auto& row) {
    return row.second == given.dtype.code && bit_width(row.first) == given.dtype.bits && given.dtype.lanes == 1;
  });
  require(code != kCodes.end(), "a tensor cannot hold DLPack's type {} of {} bits", given.dtype.code, given.dtype.bits);
  const DLDeviceType device = given.device.device_type;
  require(device == kDLCPU || device == kDLCUDAHost || device == kDLCUDA,
          "the tensor is neither in host memory nor on a CUDA device");
  require(given.ndim == 0 || (given.ndim > 0 && given.shape != nullptr), "the DLPack tensor has no shape");

  const Shape shape(std::span(given.shape, given.ndim));
  const Strides strides(std::span(given.strides, given.strides != nullptr ? given.ndim : 0));
  shape.count();
  const MemorySpace gpu{MemorySpace::Kind::kCuda, static_cast<uint8_t>(given.device.device_id)};
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  return Tensor::wrap(code->first, static_cast<const std::byte*>(given.data) + given.byte_offset, shape, strides, owner,
                      device == kDLCUDA ? gpu : MemorySpace{});
}

}  // namespace runnel

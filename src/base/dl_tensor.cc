#include "base/dl_tensor.h"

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

}  // namespace

DType dtype_of(DLDataType type) {
  if (type.code == kDLUInt && type.bits == 1 && type.lanes == 1) return DType::kBool;
  for (const auto& [dtype, code] : kCodes) {
    if (type.code == code && type.bits == bit_width(dtype) && type.lanes == 1) return dtype;
  }
  fail(ErrorCode::kUnsupported, "the element type with code {}, {} bits and {} lanes is unknown", type.code, type.bits,
       type.lanes);
}

DLDataType dl_type_of(DType dtype) {
  const auto* found = std::ranges::find(kCodes, dtype, &std::pair<DType, uint8_t>::first);
  require(found != kCodes.end(), "DLPack cannot carry {}", dtype);
  return {found->second, static_cast<uint8_t>(bit_width(dtype)), 1};
}

Tensor borrow(const DLTensor& given) {
  require(given.ndim == 0 || (given.ndim > 0 && given.shape != nullptr), "the DLTensor has no shape");
  const Shape shape(std::span(given.shape, given.ndim));
  require(shape.count() == 0 || given.data != nullptr, "the DLTensor has no data");
  const Strides strides(std::span(given.strides, given.strides != nullptr ? given.ndim : 0));
  return Tensor::wrap(dtype_of(given.dtype), static_cast<const std::byte*>(given.data) + given.byte_offset, shape,
                      strides);
}

DLTensor dl_tensor_of(const Tensor& tensor) {
  return {.data = tensor.data(),
          .device = {tensor.space() == MemorySpace{} ? kDLCPU : kDLCUDA, tensor.space().index},
          .ndim = tensor.rank(),
          .dtype = dl_type_of(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().begin()),
          .strides = const_cast<int64_t*>(tensor.strides().begin()),
          .byte_offset = 0};
}

DLManagedTensor* managed_dl_tensor_of(const Tensor& tensor, DLTensor (*describe)(const Tensor&)) {
  struct Shared {
    Tensor tensor;
    DLManagedTensor managed{};
  };
  auto shared = std::make_unique<Shared>(Shared{tensor});
  shared->managed = {describe(shared->tensor), shared.get(),
                     [](DLManagedTensor* self) { delete static_cast<Shared*>(self->manager_ctx); }};
  return &shared.release()->managed;
}

}  // namespace runnel

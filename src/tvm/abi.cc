#include "tvm/abi.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace runnel::tvm {
namespace {

struct Spelling {
  DType dtype;
  uint8_t code;
  uint8_t bits;
};

constexpr uint8_t kLaterBool = 6;

constexpr auto kSpellings = std::to_array<Spelling>({
    {DType::kFloat16, kDLFloat, 16},
    {DType::kFloat32, kDLFloat, 32},
    {DType::kFloat64, kDLFloat, 64},
    {DType::kBfloat16, kDLBfloat, 16},
    {DType::kInt8, kDLInt, 8},
    {DType::kInt16, kDLInt, 16},
    {DType::kInt32, kDLInt, 32},
    {DType::kInt64, kDLInt, 64},
    {DType::kUint8, kDLUInt, 8},
    {DType::kUint16, kDLUInt, 16},
    {DType::kUint32, kDLUInt, 32},
    {DType::kUint64, kDLUInt, 64},
    {DType::kBool, kDLUInt, 1},  // TVM's own way, which still takes a byte.
    {DType::kBool, kLaterBool, 8},
});

}  // namespace

DType from_dlpack(DLDataType type) {
  const auto is_it = [&](const Spelling& each) { return each.code == type.code && each.bits == type.bits; };
  const auto* found = std::ranges::find_if(kSpellings, is_it);
  if (found != kSpellings.end() && type.lanes == 1) return found->dtype;
  fail(ErrorCode::kUnsupported, "the element type with code {}, {} bits and {} lanes is unknown", type.code, type.bits,
       type.lanes);
}

DLDataType to_dlpack(DType dtype) {
  const auto* found = std::ranges::find(kSpellings, dtype, &Spelling::dtype);
  if (found == kSpellings.end()) fail(ErrorCode::kUnsupported, "a DLTensor cannot hold {}", dtype);
  return {found->code, found->bits, 1};
}

Tensor from_dlpack(const DLTensor& tensor) {
  require(tensor.device.device_type == kDLCPU, "the DLTensor is on a device of type {}, not in host memory",
          static_cast<int>(tensor.device.device_type));
  require(tensor.ndim == 0 || (tensor.ndim > 0 && tensor.shape != nullptr), "the DLTensor has no shape");
  const Shape shape(std::span(tensor.shape, tensor.ndim));
  require(tensor.data != nullptr || shape.count() == 0, "the DLTensor has no data");
  const Strides strides = tensor.strides != nullptr ? Strides(std::span(tensor.strides, tensor.ndim)) : Strides();
  return Tensor::wrap(from_dlpack(tensor.dtype), static_cast<std::byte*>(tensor.data) + tensor.byte_offset, shape,
                      strides);
}

DLTensor to_dlpack(const Tensor& tensor) {
  return {.data = tensor.data(),
          .device = {kDLCPU, 0},
          .ndim = tensor.rank(),
          .dtype = to_dlpack(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().begin()),
          .strides = nullptr,
          .byte_offset = 0};
}

}  // namespace runnel::tvm

#include "nnrt/descriptions.h"

#include <algorithm>
#include <array>

#include "nnrt/status.h"

namespace runnel::nnrt {
namespace {

// In the order of OH_NN_DataType.
constexpr std::array kTypes = {DType::kUndefined, DType::kBool,    DType::kInt8,   DType::kInt16,  DType::kInt32,
                               DType::kInt64,     DType::kUint8,   DType::kUint16, DType::kUint32, DType::kUint64,
                               DType::kFloat16,   DType::kFloat32, DType::kFloat64};

}  // namespace

DType to_dtype(OH_NN_DataType type) {
  check_range(type, OH_NN_FLOAT64, "data type");
  check(type != OH_NN_UNKNOWN, "a tensor has no data type");
  return kTypes.at(type);
}

OH_NN_DataType to_data_type(DType dtype) {
  const auto* const found = std::ranges::find(kTypes, dtype);
  check(found != kTypes.end() && dtype != DType::kUndefined, OH_NN_FAILED, "NNRt has no {}", dtype);
  return static_cast<OH_NN_DataType>(found - kTypes.begin());
}

bool is_dynamic(std::span<const int32_t> shape) { return std::ranges::count(shape, -1) != 0; }

Shape to_shape(std::span<const int32_t> shape) {
  Shape sizes;
  for (const int32_t size : shape) sizes.push_back(size);
  return sizes;
}

size_t checked_byte_size(OH_NN_DataType type, std::span<const int32_t> shape) {
  size_t bytes = element_size(to_dtype(type));
  check(shape.size() <= kMostAxes, "a tensor has at most {} axes, not {}", kMostAxes, shape.size());
  for (const int32_t size : shape) {
    check(size > 0 || size == -1, "a dimension is positive, or -1 if it is dynamic, but not {}", size);
    bytes *= std::max(size, 1);
    check(bytes <= UINT32_MAX, "a tensor must be smaller than 4 GiB");
  }
  return bytes;
}

TensorInfo to_info(const ModelTensor& tensor) {
  std::vector<AxisInfo> axes;
  for (const int32_t size : tensor.shape) axes.push_back(size == -1 ? AxisInfo{} : AxisInfo{.size = size});
  return {.dtype = to_dtype(tensor.data_type), .shape = axes};
}

NN_TensorDesc to_desc(const TensorInfo& info) {
  check(info.kind == TensorInfo::Kind::kTensor && info.shape, OH_NN_FAILED, "NNRt cannot describe \"{}\", {}",
        info.name, info);
  NN_TensorDesc desc{.data_type = to_data_type(info.dtype), .format = OH_NN_FORMAT_NHWC, .name = info.name};
  for (const AxisInfo& axis : *info.shape) {
    check(axis.size.value_or(0) <= INT32_MAX, OH_NN_FAILED, "\"{}\" is too large for NNRt", info.name);
    desc.shape.push_back(static_cast<int32_t>(axis.size.value_or(-1)));
  }
  if (desc.shape.empty()) desc.shape = {1};
  return desc;
}

Tensor view_of(const ModelTensor& constant) {
  check(!is_dynamic(constant.shape) && constant.data.size() == checked_byte_size(constant.data_type, constant.shape),
        "a constant's data does not suit its shape");
  return Tensor::wrap(to_dtype(constant.data_type), constant.data.data(), to_shape(constant.shape));
}

}  // namespace runnel::nnrt

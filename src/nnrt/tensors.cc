// Devices, descriptions and tensors.
#include "nnrt/tensors.h"

#include <algorithm>
#include <array>

#include "neural_network_runtime/neural_network_core.h"
#include "nnrt/status.h"

namespace runnel::nnrt {
namespace {

constexpr size_t kDeviceId = 1;
constexpr size_t kMostAxes = 10;

// In the order of OH_NN_DataType.
constexpr std::array kTypes = {DType::kUndefined, DType::kBool,    DType::kInt8,   DType::kInt16,  DType::kInt32,
                               DType::kInt64,     DType::kUint8,   DType::kUint16, DType::kUint32, DType::kUint64,
                               DType::kFloat16,   DType::kFloat32, DType::kFloat64};

/// Of a description whose shape is set and is not dynamic.
size_t element_count(const NN_TensorDesc& desc) {
  check(!desc.shape.empty(), "the description has no shape");
  check(!is_dynamic(desc.shape), OH_NN_DYNAMIC_SHAPE, "the shape is dynamic");
  return to_shape(desc.shape).count();
}

NN_Tensor make_tensor(size_t device, const NN_TensorDesc& desc, size_t size) {
  check_device(device);
  check(size >= checked_byte_size(desc.data_type, desc.shape) && size <= UINT32_MAX, "the tensor cannot have {} bytes",
        size);
  return {desc, Tensor::zeros(DType::kUint8, {static_cast<int64_t>(size)})};
}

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

void check_device(size_t device) { check(device == 0 || device == kDeviceId, "there is no device {}", device); }

}  // namespace runnel::nnrt

using namespace runnel::nnrt;  // NOLINT(google-build-using-namespace)

OH_NN_ReturnCode OH_NNDevice_GetAllDevicesID(const size_t** ids, uint32_t* count) {
  return guarded([&] { std::tie(vacant(ids), at(count)) = std::pair(&kDeviceId, 1); });
}

OH_NN_ReturnCode OH_NNDevice_GetName(size_t device, const char** name) {
  return guarded([&] {
    check_device(device);
    vacant(name) = "Runnel-CPU";
  });
}

OH_NN_ReturnCode OH_NNDevice_GetType(size_t device, OH_NN_DeviceType* type) {
  return guarded([&] {
    check_device(device);
    at(type) = OH_NN_CPU;
  });
}

NN_TensorDesc* OH_NNTensorDesc_Create() {
  return construct([] { return NN_TensorDesc(); });
}

OH_NN_ReturnCode OH_NNTensorDesc_Destroy(NN_TensorDesc** desc) { return destroy(desc); }

OH_NN_ReturnCode OH_NNTensorDesc_SetName(NN_TensorDesc* desc, const char* name) {
  return guarded([&] { at(desc).name = &at(name); });
}

OH_NN_ReturnCode OH_NNTensorDesc_GetName(const NN_TensorDesc* desc, const char** name) {
  return guarded([&] { vacant(name) = at(desc).name.c_str(); });
}

OH_NN_ReturnCode OH_NNTensorDesc_SetDataType(NN_TensorDesc* desc, OH_NN_DataType type) {
  return guarded([&] {
    check_range(type, OH_NN_FLOAT64, "data type");
    at(desc).data_type = type;
  });
}

OH_NN_ReturnCode OH_NNTensorDesc_GetDataType(const NN_TensorDesc* desc, OH_NN_DataType* type) {
  return guarded([&] { at(type) = at(desc).data_type; });
}

OH_NN_ReturnCode OH_NNTensorDesc_SetShape(NN_TensorDesc* desc, const int32_t* shape, size_t rank) {
  return guarded([&] {
    check(rank >= 1 && rank <= kMostAxes, "a description has from 1 to {} axes, not {}", kMostAxes, rank);
    const std::span sizes = items(shape, rank);
    at(desc).shape = std::vector(sizes.begin(), sizes.end());
  });
}

OH_NN_ReturnCode OH_NNTensorDesc_GetShape(const NN_TensorDesc* desc, int32_t** shape, size_t* rank) {
  return guarded([&] {
    const std::vector<int32_t>& sizes = at(desc).shape;
    std::tie(vacant(shape), at(rank)) = std::pair(const_cast<int32_t*>(sizes.data()), sizes.size());
  });
}

OH_NN_ReturnCode OH_NNTensorDesc_SetFormat(NN_TensorDesc* desc, OH_NN_Format format) {
  return guarded([&] {
    check_range(format, OH_NN_FORMAT_ND, "format");
    at(desc).format = format;
  });
}

OH_NN_ReturnCode OH_NNTensorDesc_GetFormat(const NN_TensorDesc* desc, OH_NN_Format* format) {
  return guarded([&] { at(format) = at(desc).format; });
}

OH_NN_ReturnCode OH_NNTensorDesc_GetElementCount(const NN_TensorDesc* desc, size_t* count) {
  return guarded([&] {
    at(count) = 0;
    *count = element_count(at(desc));
  });
}

OH_NN_ReturnCode OH_NNTensorDesc_GetByteSize(const NN_TensorDesc* desc, size_t* size) {
  return guarded([&] {
    at(size) = 0;
    element_count(at(desc));
    *size = checked_byte_size(desc->data_type, desc->shape);
  });
}

NN_Tensor* OH_NNTensor_Create(size_t device, NN_TensorDesc* desc) {
  size_t size = 0;
  if (OH_NNTensorDesc_GetByteSize(desc, &size) != OH_NN_SUCCESS) return nullptr;
  return OH_NNTensor_CreateWithSize(device, desc, size);
}

NN_Tensor* OH_NNTensor_CreateWithSize(size_t device, NN_TensorDesc* desc, size_t size) {
  return construct([&] { return make_tensor(device, at(desc), size); });
}

OH_NN_ReturnCode OH_NNTensor_Destroy(NN_Tensor** tensor) { return destroy(tensor); }

NN_TensorDesc* OH_NNTensor_GetTensorDesc(const NN_Tensor* tensor) {
  return tensor != nullptr ? const_cast<NN_TensorDesc*>(&tensor->desc) : nullptr;
}

void* OH_NNTensor_GetDataBuffer(const NN_Tensor* tensor) { return tensor != nullptr ? tensor->bytes.data() : nullptr; }

OH_NN_ReturnCode OH_NNTensor_GetSize(const NN_Tensor* tensor, size_t* size) {
  return guarded([&] { at(size) = at(tensor).bytes.byte_size(); });
}

OH_NN_ReturnCode OH_NNTensor_GetOffset(const NN_Tensor* tensor, size_t* offset) {
  return guarded([&] {
    at(tensor);
    at(offset) = 0;
  });
}

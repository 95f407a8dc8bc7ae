// The calls on descriptions and tensors.
#include "neural_network_runtime/neural_network_core.h"
#include "nnrt/descriptions.h"
#include "nnrt/devices.h"
#include "nnrt/status.h"

using namespace runnel;        // NOLINT(google-build-using-namespace)
using namespace runnel::nnrt;  // NOLINT(google-build-using-namespace)

namespace {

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

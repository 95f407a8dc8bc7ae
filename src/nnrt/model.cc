// The calls that build a model.
#include "nnrt/model.h"

#include <algorithm>

#include "neural_network_runtime/neural_network_runtime.h"
#include "nnrt/descriptions.h"
#include "nnrt/devices.h"
#include "nnrt/signature.h"
#include "nnrt/status.h"

using namespace runnel::nnrt;  // NOLINT(google-build-using-namespace)

// NOLINTNEXTLINE(readability-identifier-naming)
struct NN_QuantParam {
  std::vector<double> scales;
  std::vector<int32_t> zero_points;
  std::vector<uint32_t> bits;
};

namespace {

template <class T>
std::vector<T> copy_of(const T* first, size_t count) {
  const std::span all = items(first, count);
  return {all.begin(), all.end()};
}

template <class T>
OH_NN_ReturnCode set_list(NN_QuantParam* quantization, std::vector<T> NN_QuantParam::* list, const T* first,
                          size_t count) {
  return guarded([&] {
    check(count > 0, "the list is empty");
    at(quantization).*list = copy_of(first, count);
  });
}

void set_quantization(ModelTensor& tensor, const NN_QuantParam& given) {
  const size_t count = given.scales.size();
  check(count > 0 && given.zero_points.size() == count && (given.bits.empty() || given.bits.size() == count),
        "the scales, zero points and bit counts differ in number");
  check(std::ranges::all_of(given.bits, [](uint32_t bits) { return bits == 8; }), "only 8 bits are supported");
  tensor.scales = given.scales;
  tensor.zero_points = given.zero_points;
}

Network& unfinished(OH_NNModel* model) {
  Network& network = *at(model).network;
  check(!network.is_finished, OH_NN_OPERATION_FORBIDDEN, "the model is finished, and cannot change");
  return network;
}

ModelTensor& tensor_at(Network& network, uint32_t index) {
  check(index < network.tensors.size(), "there is no tensor {} among {}", index, network.tensors.size());
  return network.tensors[index];
}

std::vector<uint32_t> data_tensors(Network& network, const OH_NN_UInt32Array* list) {
  check(at(list).size >= 1 && list->size <= kMostOperands, "a list has from 1 to {} tensors, not {}", kMostOperands,
        list->size);
  std::vector<uint32_t> indices = copy_of(list->data, list->size);
  for (const uint32_t index : indices) {
    check(tensor_at(network, index).type == OH_NN_TENSOR, "tensor {} is a parameter, not data", index);
  }
  return indices;
}

/// The inputs and the outputs, of an operation or of the model.
auto ends(Network& network, const OH_NN_UInt32Array* inputs, const OH_NN_UInt32Array* outputs) {
  std::pair both(data_tensors(network, inputs), data_tensors(network, outputs));
  const auto shared = std::ranges::find_first_of(both.first, both.second);
  check(shared == both.first.end(), "a tensor cannot be both an input and an output");
  return both;
}

}  // namespace

NN_QuantParam* OH_NNQuantParam_Create() {
  return construct([] { return NN_QuantParam(); });
}

OH_NN_ReturnCode OH_NNQuantParam_SetScales(NN_QuantParam* quantization, const double* scales, size_t count) {
  return set_list(quantization, &NN_QuantParam::scales, scales, count);
}

OH_NN_ReturnCode OH_NNQuantParam_SetZeroPoints(NN_QuantParam* quantization, const int32_t* zero_points, size_t count) {
  return set_list(quantization, &NN_QuantParam::zero_points, zero_points, count);
}

OH_NN_ReturnCode OH_NNQuantParam_SetNumBits(NN_QuantParam* quantization, const uint32_t* bits, size_t count) {
  return set_list(quantization, &NN_QuantParam::bits, bits, count);
}

OH_NN_ReturnCode OH_NNQuantParam_Destroy(NN_QuantParam** quantization) { return destroy(quantization); }

OH_NNModel* OH_NNModel_Construct() {
  return construct([] { return OH_NNModel(); });
}

void OH_NNModel_Destroy(OH_NNModel** model) { destroy(model); }

OH_NN_ReturnCode OH_NNModel_AddTensor(OH_NNModel* model, const OH_NN_Tensor* tensor) {
  return guarded([&] {
    Network& network = unfinished(model);
    check_range(at(tensor).type, OH_NN_REDUCE_L2_COEFF, "tensor type");
    checked_byte_size(tensor->dataType, items(tensor->dimensions, tensor->dimensionCount));
    ModelTensor added{tensor->dataType, copy_of(tensor->dimensions, tensor->dimensionCount), tensor->type};
    if (const OH_NN_QuantParam* given = tensor->quantParam) {
      const uint32_t count = given->quantCount;
      set_quantization(
          added, {copy_of(given->scale, count), copy_of(given->zeroPoint, count), copy_of(given->numBits, count)});
    }
    network.tensors.push_back(std::move(added));
  });
}

OH_NN_ReturnCode OH_NNModel_AddTensorToModel(OH_NNModel* model, const NN_TensorDesc* desc) {
  return guarded([&] {
    Network& network = unfinished(model);
    check(!at(desc).shape.empty(), "the description has no shape");
    checked_byte_size(desc->data_type, desc->shape);
    network.tensors.push_back({desc->data_type, desc->shape});
  });
}

OH_NN_ReturnCode OH_NNModel_SetTensorData(OH_NNModel* model, uint32_t index, const void* data, size_t size) {
  return guarded([&] {
    ModelTensor& tensor = tensor_at(unfinished(model), index);
    check(tensor.data.empty(), "tensor {} has data already", index);
    check(!is_dynamic(tensor.shape), OH_NN_OPERATION_FORBIDDEN, "tensor {} is dynamic, and so cannot have data", index);
    const size_t needed = checked_byte_size(tensor.data_type, tensor.shape);
    check(size == needed, "tensor {} takes {} bytes, not {}", index, needed, size);
    tensor.data = copy_of(static_cast<const std::byte*>(data), size);
  });
}

OH_NN_ReturnCode OH_NNModel_SetTensorQuantParams(OH_NNModel* model, uint32_t index, NN_QuantParam* quantization) {
  return guarded([&] { set_quantization(tensor_at(unfinished(model), index), at(quantization)); });
}

OH_NN_ReturnCode OH_NNModel_SetTensorType(OH_NNModel* model, uint32_t index, OH_NN_TensorType type) {
  return guarded([&] {
    ModelTensor& tensor = tensor_at(unfinished(model), index);
    check_range(type, OH_NN_REDUCE_L2_COEFF, "tensor type");
    tensor.type = type;
  });
}

OH_NN_ReturnCode OH_NNModel_AddOperation(OH_NNModel* model, OH_NN_OperationType operation,
                                         const OH_NN_UInt32Array* parameters, const OH_NN_UInt32Array* inputs,
                                         const OH_NN_UInt32Array* outputs) {
  return guarded([&] {
    Network& network = unfinished(model);
    const auto [reads, writes] = ends(network, inputs, outputs);
    const OH_NN_UInt32Array& settings = at(parameters);
    OperationBuilder builder(operation);
    const OH_NN_ReturnCode code = builder.build(copy_of(settings.data, settings.size), reads, writes, network.tensors);
    check(code == OH_NN_SUCCESS, code, "operation {} was not added", network.operations.size());
    network.operations.push_back(*builder.primitive());
  });
}

OH_NN_ReturnCode OH_NNModel_SpecifyInputsAndOutputs(OH_NNModel* model, const OH_NN_UInt32Array* inputs,
                                                    const OH_NN_UInt32Array* outputs) {
  return guarded([&] {
    Network& network = unfinished(model);
    check(network.inputs.empty(), OH_NN_OPERATION_FORBIDDEN, "the inputs and outputs have been specified already");
    std::tie(network.inputs, network.outputs) = ends(network, inputs, outputs);
  });
}

OH_NN_ReturnCode OH_NNModel_Finish(OH_NNModel* model) {
  return guarded([&] {
    Network& network = unfinished(model);
    check(!network.operations.empty() && !network.inputs.empty(), OH_NN_OPERATION_FORBIDDEN,
          "a model needs operations, inputs and outputs");
    network.is_finished = true;
  });
}

OH_NN_ReturnCode OH_NNModel_GetAvailableOperations(OH_NNModel* model, size_t device, const bool** available,
                                                   uint32_t* count) {
  return guarded([&] {
    const Network& network = *at(model).network;
    auto results = std::tie(vacant(available), at(count));
    check(network.is_finished, OH_NN_OPERATION_FORBIDDEN, "the model is not finished");
    check_device(device);
    if (!model->available) {
      auto flags = std::make_unique<bool[]>(network.operations.size());
      std::ranges::transform(network.operations, flags.get(),
                             [&](const auto& each) { return is_available(network, each); });
      model->available = std::move(flags);
    }
    results = std::pair(model->available.get(), network.operations.size());
  });
}

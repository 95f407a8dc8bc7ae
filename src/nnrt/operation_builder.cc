#include "neural_network_runtime/operation_builder.hpp"

#include <algorithm>

#include "nnrt/descriptions.h"
#include "nnrt/signature.h"
#include "nnrt/status.h"

namespace runnel::nnrt {
namespace {

void check_indices(const std::vector<uint32_t>& indices, Count count, size_t tensor_count, std::string_view what) {
  check(indices.size() >= count.least, "the operation needs {} {}, but has {}", count.least, what, indices.size());
  check(indices.size() <= count.most, "the operation takes at most {} {}, but has {}", count.most, what,
        indices.size());
  for (const uint32_t index : indices) {
    check(index < tensor_count, "there is no tensor {} among {}", index, tensor_count);
  }
}

Primitive::Setting default_of(const Parameter& parameter) {
  Primitive::Setting setting{parameter.type};
  if (!parameter.fallback) return setting;
  if (parameter.data_type == OH_NN_FLOAT32) {
    setting.reals = {static_cast<float>(*parameter.fallback)};
  } else {
    setting.integers = {static_cast<int64_t>(*parameter.fallback)};
  }
  return setting;
}

Primitive::Setting read(const Parameter& parameter, const ModelTensor& tensor) {
  check(tensor.data_type == parameter.data_type, "the {} must be {}", parameter.role, to_dtype(parameter.data_type));
  const bool has_rank = parameter.rank == 0 ? tensor.shape.empty() || tensor.shape == std::vector{1}
                                            : std::ssize(tensor.shape) <= parameter.rank;
  check(has_rank, "the {} cannot have the shape [{}]", parameter.role, join(tensor.shape));
  check(!tensor.data.empty(), "the {} has no data", parameter.role);

  Primitive::Setting setting{parameter.type, /*is_given=*/true};
  const Array elements = view_of(tensor);
  if (parameter.data_type == OH_NN_FLOAT32) {
    setting.reals = elements.values<float>();
  } else {
    setting.integers = elements.astype(DType::kInt64).values<int64_t>();
  }
  check(!parameter.last || (setting.integers[0] >= 0 && setting.integers[0] <= *parameter.last),
        "the {} must be from 0 to {}", parameter.role, parameter.last.value_or(0));
  return setting;
}

}  // namespace

const Primitive::Setting* Primitive::find(OH_NN_TensorType parameter) const {
  const auto found = std::ranges::find(settings, parameter, &Setting::parameter);
  return found != settings.end() ? &*found : nullptr;
}

OH_NN_ReturnCode OperationBuilder::build(const std::vector<uint32_t>& parameters, const std::vector<uint32_t>& inputs,
                                         const std::vector<uint32_t>& outputs, std::span<const ModelTensor> tensors) {
  return guarded([&] {
    check(!primitive_, OH_NN_OPERATION_FORBIDDEN, "the operation has been built already");
    const Signature& signature = signature_of(operation_);
    check_indices(inputs, signature.inputs, tensors.size(), "inputs");
    check_indices(outputs, signature.outputs, tensors.size(), "outputs");
    check_indices(parameters, {0, signature.parameters.size()}, tensors.size(), "parameters");

    Primitive built{operation_, inputs, outputs, {}};
    for (const Parameter& parameter : signature.parameters) built.settings.push_back(default_of(parameter));
    for (const uint32_t index : parameters) {
      const auto parameter = std::ranges::find(signature.parameters, tensors[index].type, &Parameter::type);
      check(parameter != signature.parameters.end(), "tensor {} is not a parameter of this operation", index);
      built.settings[parameter - signature.parameters.begin()] = read(*parameter, tensors[index]);
    }
    if (signature.check_operands != nullptr) signature.check_operands(built, tensors);
    primitive_ = std::move(built);
  });
}

}  // namespace runnel::nnrt

// What OH_NNModel_AddOperation does, for C++ programs that check or inspect an operation without making a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "neural_network_runtime/neural_network_runtime_type.h"

namespace runnel::nnrt {

/// A tensor of a model.
struct ModelTensor {
  OH_NN_DataType data_type = OH_NN_UNKNOWN;
  std::vector<int32_t> shape{};  ///< -1 for a dynamic size.
  OH_NN_TensorType type = OH_NN_TENSOR;
  std::vector<std::byte> data{};  ///< Empty unless it is a constant.
  std::vector<double> scales{};   ///< Empty unless it is quantized.
  std::vector<int32_t> zero_points{};
};

/// An operation that has passed its checks.
struct OH_NN_API Primitive {
  /// A parameter's elements, in the list that suits its data type. Booleans count as integers.
  struct Setting {
    OH_NN_TensorType parameter;
    bool is_given = false;  ///< Otherwise it holds the default, if there is one.
    std::vector<int64_t> integers{};
    std::vector<float> reals{};
  };

  OH_NN_OperationType operation;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  std::vector<Setting> settings;

  /// Null for a parameter of another operation.
  const Setting* find(OH_NN_TensorType parameter) const;
};

class OH_NN_API OperationBuilder {
 public:
  explicit OperationBuilder(OH_NN_OperationType operation) : operation_(operation) {}

  /// The three lists index `tensors`. It may succeed once; a failure changes nothing.
  OH_NN_ReturnCode build(const std::vector<uint32_t>& parameters, const std::vector<uint32_t>& inputs,
                         const std::vector<uint32_t>& outputs, std::span<const ModelTensor> tensors);

  /// Null until `build` has succeeded.
  const Primitive* primitive() const { return primitive_ ? &*primitive_ : nullptr; }

 private:
  OH_NN_OperationType operation_;
  std::optional<Primitive> primitive_;
};

}  // namespace runnel::nnrt

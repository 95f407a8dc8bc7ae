// The ONNX operators that Runnel knows, each as a function that adds core nodes.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "onnx/call.h"

namespace runnel::onnx {

/// A node's outputs, in order. Those that it does not name may be null or missing.
struct Results {
  Results(Wire only) : wires{only} {}            // NOLINT(google-explicit-constructor)
  Results(Wires all) : wires(std::move(all)) {}  // NOLINT(google-explicit-constructor)
  Results(std::initializer_list<Wire> several) : wires(several) {}

  Wires wires;
};

using Lowering = std::function<Results(const Call&)>;

/// By qualified name: "Conv", or "com.microsoft.Gelu".
using OperatorTable = std::map<std::string, Lowering, std::less<>>;

struct OperatorFamily {
  std::string_view title;
  OperatorTable (*operators)();
};

/// In the order of docs/operators.md.
std::span<const OperatorFamily> operator_families();

/// All the families together.
const OperatorTable& operator_table();

/// The newest version of each domain that the table has been checked against. Every older one is known too.
inline constexpr auto kNewestOpsets = std::to_array<std::pair<std::string_view, int64_t>>({
    {"", 29},
    {"ai.onnx.ml", 5},
    {"ai.onnx.preview", 1},
    {"ai.onnx.preview.training", 1},
    {"com.microsoft", 1},
    {"runnel", 1},
});

/// An unknown operator is an error.
const Lowering& lowering_of(const SourceNode& node);

/// A known operator, for one that is built on it.
const Lowering& lowering_of(std::string_view name);

/// Lowers another operator in the node's place, with the node's attributes and these inputs.
inline Results lower_as(std::string_view name, const Call& call, Wires inputs) {
  return lowering_of(name)(call.with_inputs(std::move(inputs)));
}

/// Another name for an operator.
inline Lowering alias_of(std::string_view name) {
  return [name](const Call& call) { return lowering_of(name)(call); };
}

/// Gives `lowering` its 16-bit float inputs as float32, and rounds only its results, to input 0's type.
Lowering in_float32(Lowering lowering);

// The families, one to a file in operators/.
OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable attention_operators();
OperatorTable cast_operators();
OperatorTable constant_operators();
OperatorTable container_operators();
OperatorTable control_operators();
OperatorTable convolution_operators();
OperatorTable einsum_operators();
OperatorTable experimental_operators();
OperatorTable extension_operators();
OperatorTable gguf_operators();
OperatorTable gradient_operators();
OperatorTable indexing_operators();
OperatorTable microsoft_attention_operators();
OperatorTable microsoft_fused_operators();
OperatorTable microsoft_quantized_operators();
OperatorTable ml_feature_operators();
OperatorTable ml_linear_operators();
OperatorTable ml_tree_operators();
OperatorTable movement_operators();
OperatorTable normalization_operators();
OperatorTable packing_operators();
OperatorTable pooling_operators();
OperatorTable product_operators();
OperatorTable quantization_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable search_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable text_operators();
OperatorTable training_operators();
OperatorTable vision_operators();

}  // namespace runnel::onnx

// The ONNX operators that Runnel knows, each as a function that adds core nodes.
#pragma once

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

const OperatorTable& operator_table();

/// An unknown operator is an error.
const Lowering& lowering_of(const SourceNode& node);

/// A known operator, for one that is built on it.
const Lowering& lowering_of(std::string_view name);

/// Gives `lowering` its 16-bit float inputs as float32, and rounds only its results, to input 0's type.
Lowering in_float32(Lowering lowering);

// The families, one to a file in operators/.
OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable constant_operators();
OperatorTable control_operators();
OperatorTable convolution_operators();
OperatorTable movement_operators();
OperatorTable normalization_operators();
OperatorTable pooling_operators();
OperatorTable product_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable shape_operators();

}  // namespace runnel::onnx

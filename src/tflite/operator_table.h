// The TFLite operators that Runnel knows, each as a function that writes ONNX nodes.
#pragma once

#include <functional>
#include <map>

#include "tflite/call.h"

namespace runnel::tflite {

/// An operator's outputs, in order, as its output tensors hold them.
struct Results {
  Results(Expr only) : values{std::move(only)} {}  // NOLINT(google-explicit-constructor)
  Results(Exprs all) : values(std::move(all)) {}   // NOLINT(google-explicit-constructor)

  Exprs values;
};

using Translator = std::function<Results(const Call&)>;

/// By the name of a builtin operator, or by that of a custom one after "CUSTOM ".
using OperatorTable = std::map<std::string, Translator, std::less<>>;

/// An unknown operator is unsupported, and the error says what to do about it.
const Translator& translator_of(const OperatorDef& op);

// The families, one to a file in operators/.
OperatorTable control_operators();
OperatorTable convolution_operators();
OperatorTable detection_operators();
OperatorTable elementwise_operators();
OperatorTable image_operators();
OperatorTable indexing_operators();
OperatorTable movement_operators();
OperatorTable product_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable stablehlo_operators();

}  // namespace runnel::tflite

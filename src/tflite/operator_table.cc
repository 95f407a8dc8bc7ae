#include "tflite/operator_table.h"

namespace runnel::tflite {
namespace {

OperatorTable all_operators() {
  OperatorTable all;
  for (const auto family :
       {control_operators, convolution_operators, detection_operators, elementwise_operators, image_operators,
        indexing_operators, movement_operators, product_operators, recurrent_operators, reduction_operators,
        shape_operators, signal_operators, stablehlo_operators}) {
    all.merge(family());
  }
  return all;
}

std::string explain_unknown(const OperatorDef& op) {
  if (!op.is_custom) return fmt::format("the operator {} is not supported", op.name);
  if (op.name.starts_with("Flex")) {
    return fmt::format(
        "{} is a TensorFlow (Flex) operator; convert the model without SELECT_TF_OPS, or export it to ONNX", op.name);
  }
  if (op.name == "edgetpu-custom-op") {
    return "the model is compiled for the Edge TPU; use the file that edgetpu_compiler was given";
  }
  if (op.name == "ethos-u") return "the model is compiled for the Ethos-U; use the file that Vela was given";
  return fmt::format("the custom operator \"{}\" is unknown", op.name);
}

}  // namespace

const Translator& translator_of(const OperatorDef& op) {
  static const OperatorTable kTable = all_operators();
  require(op.is_custom || !op.name.empty(), "its code is not among the file's operator codes");
  const auto found = kTable.find(op.is_custom ? "CUSTOM " + op.name : op.name);
  if (found == kTable.end()) fail(ErrorCode::kUnsupported, "{}", explain_unknown(op));
  return found->second;
}

}  // namespace runnel::tflite

#include "onnx/operator_table.h"

#include "onnx/formulas.h"

namespace runnel::onnx {

const OperatorTable& operator_table() {
  static const OperatorTable kTable = [] {
    OperatorTable all;
    for (const auto family : {
             activation_operators,
             arithmetic_operators,
             attention_operators,
             cast_operators,
             constant_operators,
             container_operators,
             control_operators,
             convolution_operators,
             einsum_operators,
             experimental_operators,
             gguf_operators,
             gradient_operators,
             indexing_operators,
             microsoft_attention_operators,
             microsoft_fused_operators,
             microsoft_quantized_operators,
             ml_feature_operators,
             ml_linear_operators,
             ml_tree_operators,
             movement_operators,
             normalization_operators,
             packing_operators,
             pooling_operators,
             product_operators,
             quantization_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             resize_operators,
             search_operators,
             shape_operators,
             signal_operators,
             text_operators,
             training_operators,
             vision_operators,
         }) {
      all.merge(family());
    }
    return all;
  }();
  return kTable;
}

const Lowering& lowering_of(const SourceNode& node) { return lowering_of(qualified_type(node)); }

const Lowering& lowering_of(std::string_view name) {
  const auto found = operator_table().find(name);
  if (found == operator_table().end()) fail(ErrorCode::kUnsupported, "the operator {} is unknown", name);
  return found->second;
}

Lowering in_float32(Lowering lowering) {
  return [inner = std::move(lowering)](const Call& call) {
    const DType dtype = call.input(0).dtype();
    Wires inputs;
    for (int i = 0; i < call.input_count(); ++i) inputs.push_back(call.has_input(i) ? widened(call.input(i)) : Wire());
    Results results = inner(call.with_inputs(inputs));
    for (Wire& result : results.wires) {
      const bool was_widened = result && is_half(dtype) && result.dtype() == DType::kFloat32;
      if (was_widened) result = emit(Cast{.to = dtype, .optional = true}, {result});
    }
    return results;
  };
}

}  // namespace runnel::onnx

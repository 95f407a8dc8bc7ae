#include "onnx/operator_table.h"

#include "onnx/formulas.h"

#include "onnx/custom_operators.h"

namespace runnel::onnx {

std::span<const OperatorFamily> operator_families() {
  static constexpr auto kFamilies = std::to_array<OperatorFamily>({
      {"Arithmetic and logic", arithmetic_operators},
      {"Activations", activation_operators},
      {"Casts", cast_operators},
      {"Constants", constant_operators},
      {"Shapes", shape_operators},
      {"Joining, cutting and padding", movement_operators},
      {"Indexing", indexing_operators},
      {"Searches", search_operators},
      {"Reductions", reduction_operators},
      {"Matrices", product_operators},
      {"Einsum", einsum_operators},
      {"Convolutions", convolution_operators},
      {"Pools", pooling_operators},
      {"Normalizations", normalization_operators},
      {"Recurrent layers", recurrent_operators},
      {"Attention", attention_operators},
      {"Resizing", resize_operators},
      {"Vision", vision_operators},
      {"Signals", signal_operators},
      {"Text", text_operators},
      {"Random numbers", random_operators},
      {"Quantization", quantization_operators},
      {"Packed codes", packing_operators},
      {"GGUF blocks", gguf_operators},
      {"Control flow", control_operators},
      {"Sequences and optionals", container_operators},
      {"Losses and optimizers", training_operators},
      {"Gradients", gradient_operators},
      {"Retired and experimental", experimental_operators},
      {"Features", ml_feature_operators},
      {"Linear models and SVMs", ml_linear_operators},
      {"Trees", ml_tree_operators},
      {"Fused and renamed", microsoft_fused_operators},
      {"Attention", microsoft_attention_operators},
      {"Quantized", microsoft_quantized_operators},
      {"What ONNX lacks", extension_operators},
  });
  return kFamilies;
}

const OperatorTable& operator_table() {
  static const OperatorTable kTable = [] {
    OperatorTable all;
    for (const OperatorFamily& family : operator_families()) all.merge(family.operators());
    return all;
  }();
  return kTable;
}

const Lowering& lowering_of(const SourceNode& node) { return lowering_of(qualified_type(node)); }

const Lowering& lowering_of(std::string_view name) {
  const auto found = operator_table().find(name);
  const Lowering* lowering = found != operator_table().end() ? &found->second : find_custom_operator(name);
  if (lowering == nullptr) fail(ErrorCode::kUnsupported, "the operator {} is unknown", name);
  return *lowering;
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

#include "tflite/call.h"

#include "base/elements.h"
#include "tflite/codes.h"
#include "tflite/tensors.h"

namespace runnel::tflite {

Call::Call(Translation& translation, Frame& frame, int index)
    : translation_(translation),
      frame_(frame),
      op_(frame.graph.operators[index]),
      stored_(translation.model().op(frame.subgraph, index)) {}

const void* Call::empty_table() {
  static const flatbuffers::DetachedBuffer kBuffer = [] {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(flatbuffers::Offset<flatbuffers::Table>(builder.EndTable(builder.StartTable())));
    return builder.Release();
  }();
  return flatbuffers::GetRoot<flatbuffers::Table>(kBuffer.data());
}

bool Call::has_input(int index) const {
  if (index < 0 || index >= input_count() || op_.inputs[index] == -1) return false;
  return frame_.values[op_.inputs[index]] || std::ranges::count(input_tensor(index).shape, 0) == 0;
}

TensorId Call::input_id(int index) const {
  require(index >= 0 && index < input_count() && op_.inputs[index] != -1, "input {} is missing", index);
  return op_.inputs[index];
}

const TensorDef& Call::output_tensor(size_t index) const {
  require(index < output_count(), "output {} is missing", index);
  return frame_.graph.tensors[op_.outputs[index]];
}

const TensorDef& Call::intermediate_tensor(size_t index) const {
  require(index < op_.intermediates.size(), "intermediate tensor {} is missing", index);
  return tensor_at(frame_.graph, op_.intermediates[index]);
}

DType Call::output_type(size_t index) const { return element_type(output_tensor(index)); }

Exprs Call::inputs(int first) const {
  Exprs values;
  for (int index = first; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

const schema::BlockwiseQuantization* Call::blocks_of(int index) const {
  const schema::QuantizationParameters* codes =
      translation_.model().tensor(frame_.subgraph, input_id(index)).quantization();
  if (codes == nullptr || codes->details_type() == schema::QuantizationDetails::NONE) return nullptr;
  if (const auto* blocks = codes->details_as_BlockwiseQuantization()) return blocks;
  fail(ErrorCode::kUnsupported, "custom and multi-axis quantization are not supported");
}

Expr Call::real(int index) const {
  const schema::BlockwiseQuantization* blocks = blocks_of(index);
  if (blocks == nullptr) return decode(input(index), input_tensor(index));
  const Expr codes = input(index);
  const auto by_block = [&](TensorId id) {
    return reshape(translation_.value(frame_, id), concat({leading_sizes(codes, 1), list({-1})}));
  };
  const Expr zero_points =
      blocks->zero_points_tensor() >= 0 ? node("CastLike", {by_block(blocks->zero_points_tensor()), codes}) : Expr();
  return node("DequantizeLinear", {codes, as_float32(by_block(blocks->scales_tensor())), zero_points},
              {{"axis", -1}, {"block_size", blocks->block_size()}});
}

Integers Call::integers(int index) const {
  if (const onnx::TensorPtr elements = stored(index)) {
    require(is_integer(elements->dtype()), "input {} must hold integers, but is {}", index, elements->dtype());
    return widen<int64_t>(elements->tensor());
  }
  return widen<int64_t>(writer().evaluate({sizes(index)}, fmt::format("its input {}", index))[0]);
}

int64_t Call::integer(int index) const {
  const Integers values = integers(index);
  require(values.size() == 1, "input {} must hold one integer, but has {}", index, values.size());
  return values[0];
}

Expr Call::result(const Expr& numbers, schema::Activation activation) const {
  return encode(activate(numbers, activation), output_tensor());
}

void Call::update(int index, const Expr& numbers) const {
  translation_.update(frame_, input_id(index), encode(reshape(numbers, shape_of(input(index))), input_tensor(index)));
}

Expr activate(const Expr& x, schema::Activation activation) {
  switch (activation) {
    case schema::Activation::NONE: return x;
    case schema::Activation::RELU: return node("Relu", {x});
    case schema::Activation::RELU_N1_TO_1: return clamp(x, -1, 1);
    case schema::Activation::RELU6: return clamp(x, 0, 6);
    case schema::Activation::TANH: return node("Tanh", {x});
    case schema::Activation::SIGN_BIT: return node("CastLike", {less(x, 0), x});
  }
  fail(ErrorCode::kUnsupported, "the activation {} is unknown", static_cast<int>(activation));
}

}  // namespace runnel::tflite

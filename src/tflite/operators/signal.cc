// Casts, and complex numbers, which ONNX holds as a last axis of two floats.
#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

Expr to_pairs(const Call& call) {
  return reinterpret(call.input(0), element_type(call.input_tensor(0)), DType::kFloat32);
}
Expr from_pairs(const Expr& pairs) { return reinterpret(pairs, DType::kFloat32, DType::kComplex64); }
Expr part(const Call& call, int64_t index) { return gather(to_pairs(call), call.writer().integer(index), -1); }

Expr cast_input(const Call& call) {
  const DType from = call.input_tensor(0).dtype;
  const DType to = call.output_type();
  if (from == to) return call.input(0);
  if (to == DType::kComplex64) {
    return from_pairs(resized(unsqueeze(as_float32(call.input(0)), {-1}), -1, call.list({2})));
  }
  return cast(from == DType::kComplex64 ? part(call, 0) : call.input(0), to);
}

Expr rfft2d(const Call& call) {
  const auto length = [&](int64_t axis) { return gather(call.sizes(1), call.writer().integer(axis)); };
  const Expr rows =
      node("DFT", {unsqueeze(call.input(0), {-1}), length(1), call.writer().integer(-2)}, {{"onesided", 1}});
  return from_pairs(node("DFT", {rows, length(0), call.writer().integer(-3)}));
}

}  // namespace

OperatorTable signal_operators() {
  return {
      {"CAST", cast_input},
      {"COMPLEX_ABS", [](const Call& call) { return reduce("ReduceL2", to_pairs(call), {-1}, /*keep_axes=*/false); }},
      {"IMAG", [](const Call& call) { return part(call, 1); }},
      {"REAL", [](const Call& call) { return part(call, 0); }},
      {"RFFT2D", rfft2d},
  };
}

}  // namespace runnel::tflite

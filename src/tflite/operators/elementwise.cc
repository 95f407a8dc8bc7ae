// Arithmetic, comparisons, activations and changes of type.
#include <cmath>
#include <numbers>

#include "tflite/codes.h"
#include "tflite/operator_table.h"
#include "tflite/operators/interpolated.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

Exprs reals(const Call& call) {
  Exprs values;
  for (int index = 0; index < call.input_count(); ++index) values.push_back(call.real(index));
  return values;
}

/// The ONNX operator of that name, on the numbers that the inputs stand for.
Translator as(std::string_view type) {
  return [type](const Call& call) { return call.result(node(type, reals(call))); };
}

template <class Options>
Translator with_activation(std::string_view type) {
  return [type](const Call& call) {
    return call.result(node(type, {call.real(0), call.real(1)}), call.options<Options>().activation());
  };
}

Translator unary(Expr (*formula)(const Expr&)) {
  return [formula](const Call& call) { return call.result(formula(call.real(0))); };
}

Translator binary(Expr (*formula)(const Expr&, const Expr&)) {
  return [formula](const Call& call) { return call.result(formula(call.real(0), call.real(1))); };
}

Translator clamped(double low, double high) {
  return [=](const Call& call) { return call.result(clamp(call.real(0), low, high)); };
}

Translator shifted(const char* direction) {
  return [direction](const Call& call) {
    return node("BitShift", {call.input(0), call.input(1)}, {{"direction", direction}});
  };
}

Expr square(const Expr& x) { return x * x; }
Expr squared_difference(const Expr& a, const Expr& b) { return square(a - b); }
Expr reciprocal_root(const Expr& x) { return node("Reciprocal", {node("Sqrt", {x})}); }
Expr not_equal(const Expr& a, const Expr& b) { return node("Not", {node("Equal", {a, b})}); }

Expr arc_tangent(const Expr& y, const Expr& x) {
  const auto is_negative = [](const Expr& v) { return less(v + node("Reciprocal", {v}), 0); };  // -0 is too.
  const Expr slope = where(node("Equal", {y, scalar_like(y, 0)}), y, y / x);
  const Expr half_turn = where(is_negative(y), scalar_like(y, -std::numbers::pi), scalar_like(y, std::numbers::pi));
  const Expr angle = node("Atan", {slope});
  return where(is_negative(x), angle + half_turn, angle);
}

Expr floor_div(const Call& call) {
  const Expr a = call.input(0);
  const Expr b = call.input(1);
  if (is_float(call.output_type())) return node("Floor", {a / b});
  const Expr quotient = a / b;  // Rounded toward zero, which is the floor where both kinds of remainder agree.
  return where(node("Equal", {a - quotient * b, modulo(a, b)}), quotient, quotient - 1);
}

Expr leaky_relu(const Call& call) {
  return call.result(node("LeakyRelu", {call.real(0)}, {{"alpha", call.options<schema::LeakyReluOptions>().alpha()}}));
}

Expr gelu(const Call& call) {
  const bool is_approximate = call.options<schema::GeluOptions>().approximate();
  return call.result(node("Gelu", {call.real(0)}, {{"approximate", is_approximate ? "tanh" : "none"}}));
}

Results interpolated_gelu(const Call& call) {
  constexpr auto kExact = [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); };
  constexpr auto kApproximate = [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  };
  return interpolated(call.options<schema::GeluOptions>().approximate() ? +kApproximate : +kExact)(call);
}

double logarithm(double x) { return x > 0 ? std::log(x) : -HUGE_VAL; }
double inverse_root(double x) { return x > 0 ? 1 / std::sqrt(x) : HUGE_VAL; }

/// The first version lines a condition of rank 1 up with the first axis.
Expr select_rows(const Call& call) {
  const Expr shape = shape_of(call.input(0));
  const Expr ones = expand(call.list({1}), maximum(shape_of(shape_of(call.input(1))) - shape_of(shape), 0));
  return where(reshape(call.input(0), concat({shape, ones})), call.input(1), call.input(2));
}

Expr quantize(const Call& call) {
  const TensorDef& to = call.output_tensor();
  require(has_scale(to), "its output has no scale");
  const Expr numbers = decode_any(call.input(0), call.input_tensor(0));
  if (is_quantized(to)) return call.result(numbers);
  const Codes wide = Codes::stored(numbers, to);
  return node("QuantizeLinear", {numbers, wide.scale, wide.zero_point});
}

/// Rounds to one of 2^bits evenly spaced numbers, whose range is nudged to hold 0 exactly.
Expr fake_quant(const Call& call) {
  const auto& options = call.options<schema::FakeQuantOptions>();
  require(options.num_bits() >= 1 && options.num_bits() <= 16 && options.min() < options.max(),
          "its range or its bits are invalid");
  const float first = options.narrow_range() ? 1 : 0;
  const auto last = static_cast<float>((1 << options.num_bits()) - 1);
  const float scale = (options.max() - options.min()) / (last - first);
  const float zero_point = std::clamp(std::round(first - options.min() / scale), first, last);
  const float low = (first - zero_point) * scale;
  const Expr steps = (clamp(call.input(0), low, (last - zero_point) * scale) - low) * (1 / scale);
  return node("Floor", {steps + 0.5}) * scale + low;
}

Expr bucketize(const Call& call) {
  const auto boundaries = list_of<float>(call.options<schema::BucketizeOptions>().boundaries());
  const Expr limits = cast(call.writer().constant(Tensor::of(boundaries, {std::ssize(boundaries)})), DType::kFloat64);
  const Expr passed = node("Not", {less(unsqueeze(cast(call.input(0), DType::kFloat64), {-1}), limits)});
  return reduce("ReduceSum", cast(passed, DType::kInt32), {-1}, /*keep_axes=*/false);
}

}  // namespace

OperatorTable elementwise_operators() {
  return {
      {"ABS", as("Abs")},
      {"ADD", with_activation<schema::AddOptions>("Add")},
      {"ADD_N", as("Sum")},
      {"ATAN2", binary(arc_tangent)},
      {"BITCAST",
       [](const Call& call) {
         return reinterpret(call.input(0), element_type(call.input_tensor(0)), call.output_type());
       }},
      {"BITWISE_XOR", as("BitwiseXor")},
      {"BUCKETIZE", bucketize},
      {"CEIL", as("Ceil")},
      {"COS", as("Cos")},
      {"DENSIFY", [](const Call& call) { return call.input(0); }},
      {"DEQUANTIZE", [](const Call& call) { return cast(call.real(0), call.output_type()); }},
      {"DIV", with_activation<schema::DivOptions>("Div")},
      {"ELU", as("Elu")},
      {"EQUAL", as("Equal")},
      {"EXP", or_interpolated(as("Exp"), interpolated([](double x) { return std::exp(x); }))},
      {"FAKE_QUANT", fake_quant},
      {"FLOOR", as("Floor")},
      {"FLOOR_DIV", floor_div},
      {"FLOOR_MOD", as("Mod")},
      {"GELU", or_interpolated(gelu, interpolated_gelu)},
      {"GREATER", as("Greater")},
      {"GREATER_EQUAL", as("GreaterOrEqual")},
      {"HARD_SWISH", as("HardSwish")},
      {"LEAKY_RELU", leaky_relu},
      {"LESS", as("Less")},
      {"LESS_EQUAL", as("LessOrEqual")},
      {"LOG", or_interpolated(as("Log"), interpolated(logarithm))},
      {"LOGICAL_AND", as("And")},
      {"LOGICAL_NOT", as("Not")},
      {"LOGICAL_OR", as("Or")},
      {"LOGISTIC", or_interpolated(as("Sigmoid"), interpolated_logistic)},
      {"MAXIMUM", as("Max")},
      {"MINIMUM", as("Min")},
      {"MUL", with_activation<schema::MulOptions>("Mul")},
      {"NEG", as("Neg")},
      {"NOT_EQUAL", binary(not_equal)},
      {"POW", as("Pow")},
      {"PRELU", as("PRelu")},
      {"QUANTIZE", quantize},
      {"RELU", as("Relu")},
      {"RELU6", clamped(0, 6)},
      {"RELU_0_TO_1", clamped(0, 1)},
      {"RELU_N1_TO_1", clamped(-1, 1)},
      {"RIGHT_SHIFT", shifted("RIGHT")},
      {"ROUND", as("Round")},
      {"RSQRT", or_interpolated(unary(reciprocal_root), interpolated(inverse_root))},
      {"SELECT", select_rows},
      {"SELECT_V2", [](const Call& call) { return where(call.input(0), call.input(1), call.input(2)); }},
      {"SIGN", as("Sign")},
      {"SIN", as("Sin")},
      {"SQRT", as("Sqrt")},
      {"SQUARE", unary(square)},
      {"SQUARED_DIFFERENCE", binary(squared_difference)},
      {"STABLEHLO_ADD", as("Add")},
      {"STABLEHLO_AND", as("BitwiseAnd")},
      {"STABLEHLO_MAXIMUM", as("Max")},
      {"STABLEHLO_MINIMUM", as("Min")},
      {"STABLEHLO_MULTIPLY", as("Mul")},
      {"STABLEHLO_SHIFT_LEFT", shifted("LEFT")},
      {"SUB", with_activation<schema::SubOptions>("Sub")},
      {"TANH", or_interpolated(as("Tanh"), interpolated_tanh)},
  };
}

}  // namespace runnel::tflite

// Activation functions.
#include <cmath>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

using enum UnaryKind;

Lowering fixed(UnaryKind kind, double alpha = 0, double beta = 0) {
  return [=](const Call& call) { return unary(kind, call.input(0), alpha, beta); };
}

Lowering with_alpha(UnaryKind kind, double fallback) {
  return [=](const Call& call) { return unary(kind, call.input(0), call.real("alpha", fallback)); };
}

Wire lower_relu(const Call& call) {
  const Wire x = call.input(0);
  return is_float(x.dtype()) ? clamp(x, 0, HUGE_VAL) : maximum(x, 0);
}

Wire lower_clip(const Call& call) {
  Wire x = call.input(0);
  const auto known_bound = [&](int input, std::string_view attribute, double unbounded) {
    return call.has_input(input) ? call.input(input).scalar() : call.real(attribute, unbounded);
  };
  const std::optional<double> low = known_bound(1, "min", -HUGE_VAL);
  const std::optional<double> high = known_bound(2, "max", HUGE_VAL);
  if (is_float(x.dtype()) && low && high) return clamp(x, *low, *high);
  if (call.has_input(1)) x = maximum(x, as_scalar(call.input(1)));
  return call.has_input(2) ? minimum(x, as_scalar(call.input(2))) : x;
}

Wire lower_leaky_relu(const Call& call) {
  return binary(BinaryKind::kLeaky, call.input(0), scalar_like(call.input(0), call.real("alpha", 0.01F)));
}

Wire lower_prelu(const Call& call) {
  const Wire x = call.input(0);
  const Wire slope = call.input(1);
  const bool is_per_channel = call.opset() < 7 && slope.rank() == 1 && x.rank() > 2;
  return binary(BinaryKind::kLeaky, x, is_per_channel ? along(slope, 0, x.rank() - 1) : slope);
}

Wire lower_selu(const Call& call) {
  const bool is_first_version = call.opset() < 6;
  const double alpha = call.real("alpha", is_first_version ? 1.6732F : 1.67326319F);
  return unary(kElu, call.input(0), alpha) * call.real("gamma", is_first_version ? 1.0507F : 1.05070102F);
}

Wire lower_celu(const Call& call) {
  const double alpha = call.real("alpha", 1);
  const Wire x = call.input(0);
  return select(greater(x, 0), x, (exp(x / alpha) - 1) * alpha);
}

Wire lower_gelu(const Call& call) {
  return unary(call.choice<UnaryKind>("approximate", {{"none", kGelu}, {"tanh", kGeluTanh}}), call.input(0));
}

Wire lower_hard_sigmoid(const Call& call) {
  return unary(kHardSigmoid, call.input(0), call.real("alpha", 0.2F), call.real("beta", 0.5));
}

Wire lower_mish(const Call& call) { return call.input(0) * tanh(unary(kSoftplus, call.input(0))); }

Wire lower_softsign(const Call& call) { return call.input(0) / (abs(call.input(0)) + 1); }

Wire lower_thresholded_relu(const Call& call) {
  return select(greater(call.input(0), call.real("alpha", 1)), call.input(0), 0);
}

Wire lower_shrink(const Call& call) {
  const Wire x = is_integer(call.input(0).dtype()) ? cast(call.input(0), DType::kFloat64) : call.input(0);
  const double bias = call.real("bias", 0);
  const double threshold = call.real("lambd", 0.5);
  return cast_like(select(less(x, -threshold), x + bias, select(greater(x, threshold), x - bias, 0)), call.input(0));
}

/// The activation of input 0, times input 1.
Lowering gated(std::string_view activation) {
  return in_float32(
      [activation](const Call& call) { return lower_as(activation, call, {call.input(0)}).wires[0] * call.input(1); });
}

}  // namespace

OperatorTable activation_operators() {
  return {
      {"Celu", in_float32(lower_celu)},
      {"Clip", lower_clip},
      {"Elu", with_alpha(kElu, 1)},
      {"GeGLU", gated("Gelu")},
      {"Gelu", lower_gelu},
      {"HardSigmoid", lower_hard_sigmoid},
      {"HardSwish", fixed(kHardSwish, 1.0 / 6, 0.5)},
      {"LeakyRelu", lower_leaky_relu},
      {"Mish", in_float32(lower_mish)},
      {"PRelu", lower_prelu},
      {"Relu", lower_relu},
      {"Selu", in_float32(lower_selu)},
      {"Shrink", in_float32(lower_shrink)},
      {"Sigmoid", fixed(kSigmoid)},
      {"Softplus", fixed(kSoftplus)},
      {"Softsign", in_float32(lower_softsign)},
      {"SwiGLU", gated("Swish")},
      {"Swish", with_alpha(kSwish, 1)},
      {"ThresholdedRelu", lower_thresholded_relu},
  };
}

}  // namespace runnel::onnx

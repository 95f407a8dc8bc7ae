// Elementwise arithmetic, comparisons and logic.
#include <cmath>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

using enum UnaryKind;
using enum BinaryKind;

Lowering plain(UnaryKind kind) {
  return [kind](const Call& call) { return unary(kind, call.input(0)); };
}

/// Before opset 7, the second input lined up with the first from `axis` on, rather than from the end.
Wire second_operand(const Call& call) {
  const Wire b = call.input(1);
  if (call.opset() >= 7 || !call.has("axis")) return b;
  const int rank = call.input(0).rank();
  Dims shape = b.shape();
  shape.resize(std::max(b.rank(), rank - call.axis("axis", 0, rank)), 1);
  return reshape(b, shape);
}

Lowering plain(BinaryKind kind) {
  return [kind](const Call& call) { return binary(kind, call.input(0), second_operand(call)); };
}

Lowering swapped(BinaryKind kind) {
  return [kind](const Call& call) { return binary(kind, second_operand(call), call.input(0)); };
}

/// `x - log(sum(exp(x)))` is how exporters spell LogSoftmax. Step by step, it rounds a likely class's result to 0.
Wire lower_sub(const Call& call) {
  const Wire x = call.input(0);
  const Wire other = second_operand(call);
  const Wire total = is_result_of(other, kLog) ? other.operand(0) : Wire();
  const Reduce* reduction = total ? total.op<Reduce>() : nullptr;
  const bool is_log_softmax = reduction != nullptr && reduction->kind == ReduceKind::kSum &&
                              reduction->axes.size() == 1 && is_result_of(total.operand(0), kExp) &&
                              total.operand(0).operand(0) == x;
  return is_log_softmax ? softmax(x, reduction->axes[0], /*logarithm=*/true) : x - other;
}

Wire combine_all(BinaryKind kind, const Call& call) {
  Wire result = call.input(0);
  for (int i = 1; i < call.input_count(); ++i) result = binary(kind, result, call.input(i));
  return result;
}

Lowering variadic(BinaryKind kind) {
  return [kind](const Call& call) { return combine_all(kind, call); };
}

Wire lower_pow(const Call& call) {
  const Wire base = call.input(0);
  const Wire exponent = second_operand(call);
  DType common = base.dtype();
  if (exponent.dtype() != common && (is_float(common) || is_float(exponent.dtype()))) {
    common = is_float(common) && exponent.dtype() != DType::kFloat64 ? widened(base).dtype() : DType::kFloat64;
  }
  return cast_like(binary(kPower, cast(base, common), cast(exponent, common)), base);
}

Wire lower_is_inf(const Call& call) {
  const Wire x = call.input(0).dtype() == DType::kFloat64 ? call.input(0) : cast(call.input(0), DType::kFloat32);
  const auto matches = [&](std::string_view attribute, double infinity) {
    return equal(x, call.flag(attribute, true) ? infinity : NAN);
  };
  return matches("detect_positive", HUGE_VAL) | matches("detect_negative", -HUGE_VAL);
}

Wire lower_bit_shift(const Call& call) {
  const auto kind = call.choice<BinaryKind>("direction", {{"LEFT", kShiftLeft}, {"RIGHT", kShiftRight}});
  return binary(kind, call.input(0), call.input(1));
}

Wire lower_erf(const Call& call) {
  const Wire x = call.input(0);
  return cast_like(unary(kErf, is_integer(x.dtype()) ? cast(x, DType::kFloat64) : x), x);
}

// The two that follow rely on the rounding error of u cancelling in the quotient, which is due to Kahan.
Wire lower_expm1(const Call& call) {
  const Wire x = cast(call.input(0), DType::kFloat64);
  const Wire u = exp(x);
  const Wire near_zero = select(equal(u, 1), x, (u - 1) * x / log(u));
  return cast_like(select(less(abs(x), 1), near_zero, u - 1), call.input(0));
}

Wire lower_log1p(const Call& call) {
  const Wire x = cast(call.input(0), DType::kFloat64);
  const Wire u = x + 1;
  const Wire near_zero = select(equal(u, 1), x, log(u) * x / (u - 1));
  return cast_like(select(less(abs(x), 1), near_zero, log(u)), call.input(0));
}

}  // namespace

OperatorTable arithmetic_operators() {
  return {
      {"Abs", plain(kAbs)},
      {"Acos", plain(kAcos)},
      {"Acosh", plain(kAcosh)},
      {"Add", plain(kAdd)},
      {"And", plain(kAnd)},
      {"Asin", plain(kAsin)},
      {"Asinh", plain(kAsinh)},
      {"Atan", plain(kAtan)},
      {"Atanh", plain(kAtanh)},
      {"BitShift", lower_bit_shift},
      {"BitwiseAnd", plain(kAnd)},
      {"BitwiseNot", plain(kNot)},
      {"BitwiseOr", plain(kOr)},
      {"BitwiseXor", plain(kXor)},
      {"Ceil", plain(kCeil)},
      {"Cos", plain(kCos)},
      {"Cosh", plain(kCosh)},
      {"Div", plain(kDivide)},
      {"Equal", plain(kEqual)},
      {"Erf", lower_erf},
      {"Exp", plain(kExp)},
      {"Expm1", lower_expm1},
      {"Floor", plain(kFloor)},
      {"Greater", swapped(kLess)},
      {"GreaterOrEqual", swapped(kLessOrEqual)},
      {"IsInf", lower_is_inf},
      {"IsNaN", plain(kIsNan)},
      {"Less", plain(kLess)},
      {"LessOrEqual", plain(kLessOrEqual)},
      {"Log", plain(kLog)},
      {"Log1p", lower_log1p},
      {"Max", variadic(kMax)},
      {"Mean", in_float32([](const Call& call) { return combine_all(kAdd, call) / call.input_count(); })},
      {"Min", variadic(kMin)},
      {"Mod", [](const Call& call) { return plain(call.flag("fmod") ? kRemainder : kModulo)(call); }},
      {"Mul", plain(kMultiply)},
      {"Neg", plain(kNegate)},
      {"Not", plain(kNot)},
      {"Or", plain(kOr)},
      {"Pow", lower_pow},
      {"Reciprocal", plain(kReciprocal)},
      {"Round", plain(kRound)},
      {"Sign", plain(kSign)},
      {"Sin", plain(kSin)},
      {"Sinh", plain(kSinh)},
      {"Sqrt", plain(kSqrt)},
      {"Sub", lower_sub},
      {"Sum", variadic(kAdd)},
      {"Tan", plain(kTan)},
      {"Tanh", plain(kTanh)},
      {"Where", [](const Call& call) { return select(call.input(0), call.input(1), call.input(2)); }},
      {"Xor", plain(kXor)},
  };
}

}  // namespace runnel::onnx

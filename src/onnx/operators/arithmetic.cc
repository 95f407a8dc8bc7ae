// Elementwise arithmetic, comparisons and logic.
#include <cmath>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"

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

Wire lower_cast(const Call& call, DType to) {
  const Wire x = call.input(0);
  if (x.dtype() == to) return x;
  return emit(Cast{to, is_float(to) && bit_width(to) == 8 && call.flag("saturate", true)}, {x});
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
      {"Cast", [](const Call& call) { return lower_cast(call, call.dtype("to")); }},
      {"CastLike", [](const Call& call) { return lower_cast(call, call.input(1).dtype()); }},
      {"Ceil", plain(kCeil)},
      {"Cos", plain(kCos)},
      {"Cosh", plain(kCosh)},
      {"Div", plain(kDivide)},
      {"Equal", plain(kEqual)},
      {"Erf", lower_erf},
      {"Exp", plain(kExp)},
      {"Floor", plain(kFloor)},
      {"Greater", swapped(kLess)},
      {"GreaterOrEqual", swapped(kLessOrEqual)},
      {"IsInf", lower_is_inf},
      {"IsNaN", plain(kIsNan)},
      {"Less", plain(kLess)},
      {"LessOrEqual", plain(kLessOrEqual)},
      {"Log", plain(kLog)},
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
      {"Sub", plain(kSubtract)},
      {"Sum", variadic(kAdd)},
      {"Tan", plain(kTan)},
      {"Tanh", plain(kTanh)},
      {"Where", [](const Call& call) { return select(call.input(0), call.input(1), call.input(2)); }},
      {"Xor", plain(kXor)},
  };
}

}  // namespace runnel::onnx

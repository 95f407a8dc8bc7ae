// Conversions between element types.
#include <cmath>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/bit_cast.h"
#include "ops/strings.h"

namespace runnel::onnx {
namespace {

/// The power of two that float8e8m0 is to hold. Adding to a double's mantissa carries into its exponent, and then the
/// mantissa and the sign are cleared.
Wire round_to_power_of_two(const Call& call, Wire x) {
  constexpr int64_t kWhole = int64_t{1} << 52;
  constexpr int64_t kExponentBits = 0x7FF * kWhole;
  const auto addend = call.choice<int64_t>("round_mode", {{"up", kWhole - 1}, {"down", 0}, {"nearest", kWhole / 2}});
  const Wire magnitude = abs(cast(x, DType::kFloat64));
  const Wire bits =
      (emit(BitCast{DType::kInt64}, {magnitude}) + x.graph().size(addend)) & x.graph().size(kExponentBits);
  return select(unary(UnaryKind::kIsNan, magnitude), magnitude, emit(BitCast{DType::kFloat64}, {bits}));
}

/// The standard leaves open what a float becomes in an integer that cannot hold it. For integers of under a byte, its
/// evaluator and ml_dtypes give 0.
Wire zero_unless_held_by(DType to, Wire x) {
  const auto [lowest, highest] = limits_of(to);
  return select(greater(x, lowest - 1) & less(x, highest + 1), x, 0);
}

Wire lower_cast(const Call& call, DType to) {
  Wire x = call.input(0);
  if (x.dtype() == to) return x;
  if (to == DType::kString) return emit(FormatNumbers{}, {x});
  if (x.dtype() == DType::kString) x = emit(ParseNumbers{is_integer(to) ? to : DType::kFloat64}, {x});
  if (is_float(x.dtype()) && is_integer(to) && bit_width(to) < 8) x = zero_unless_held_by(to, cast(x, DType::kFloat64));
  if (to == DType::kFloat8E8M0) x = round_to_power_of_two(call, x);
  if (is_float(to) && bit_width(to) == 8 && call.flag("saturate", true)) return emit(Cast{to, /*saturate=*/true}, {x});
  return cast(x, to);
}

}  // namespace

OperatorTable cast_operators() {
  return {
      {"BitCast", [](const Call& call) { return emit(BitCast{call.dtype("to")}, {call.input(0)}); }},
      {"Cast", [](const Call& call) { return lower_cast(call, call.dtype("to")); }},
      {"CastLike", [](const Call& call) { return lower_cast(call, call.input(1).dtype()); }},
  };
}

}  // namespace runnel::onnx

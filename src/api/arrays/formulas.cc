// Arithmetic, reductions and changes of shape, each spelled in ONNX operators.
#include <utility>

#include "api/arrays/plain.h"
#include "base/dtype.h"
#include "base/error.h"
#include "runnel/operations.hpp"

namespace runnel {
namespace {

/// Both as arrays of one type.
std::pair<Array, Array> like_typed(const Operand& a, const Operand& b) {
  DType dtype = DType::kUndefined;
  for (const Operand* operand : {&b, &a}) {
    if (const auto* array = std::get_if<Array>(&operand->value)) dtype = array->dtype();
  }
  const auto typed = [&](const Operand& operand) {
    const auto* plain = std::get_if<Plain>(&operand.value);
    const auto* array = std::get_if<Array>(&operand.value);
    require(plain != nullptr || array != nullptr, "an operand is missing");
    return plain != nullptr ? Array(to_tensor(*plain, dtype, Integers::kExact)) : *array;
  };
  std::pair both(typed(a), typed(b));
  const DType left = both.first.dtype();
  const DType right = both.second.dtype();
  require(left == right || left == DType::kUndefined || right == DType::kUndefined,
          "the operands have unlike types, {} and {}; cast one with astype()", left, right);
  return both;
}

Array binary(std::string_view name, const Operand& a, const Operand& b, const Attributes& attributes = {}) {
  auto [left, right] = like_typed(a, b);
  std::vector<Operand> inputs;
  inputs.reserve(2);
  inputs.emplace_back(std::move(left));
  inputs.emplace_back(std::move(right));
  return op(name, std::move(inputs), attributes);
}

Array logical_or_bitwise(std::string_view logical, std::string_view bitwise, const Operand& a, const Operand& b) {
  const auto [left, right] = like_typed(a, b);
  return op(left.dtype() == DType::kBool ? logical : bitwise, {left, right});
}

/// Where division toward zero left this remainder, and rounding down would have gone one further.
Array falls_short(const Array& remainder, const Array& divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

Array counted(const Array& x) { return x.dtype() == DType::kBool ? x.astype(DType::kInt64) : x; }
Array real(const Array& x) {
  return is_integer(x.dtype()) || x.dtype() == DType::kBool ? x.astype(DType::kFloat64) : x;
}

Array reduce(std::string_view name, const Array& x, const ReducedAxes& axes, bool keepdims) {
  static const Attributes kKeep;
  static const Attributes kDrop = {{"keepdims", 0}};
  if (axes.axes.empty()) return op(name, {x}, keepdims ? kKeep : kDrop);
  return op(name, {x, axes.axes}, keepdims ? kKeep : kDrop);
}

Array find_extreme(std::string_view name, const Array& x, std::optional<int64_t> axis) {
  return op(name, {counted(axis ? x : x.reshape({-1}))}, {{"axis", axis.value_or(0)}, {"keepdims", 0}});
}

}  // namespace

Array operator+(const Operand& a, const Operand& b) { return binary("Add", a, b); }
Array operator-(const Operand& a, const Operand& b) { return binary("Sub", a, b); }
Array operator*(const Operand& a, const Operand& b) { return binary("Mul", a, b); }
Array operator/(const Operand& a, const Operand& b) { return binary("Div", a, b); }
Array operator%(const Operand& a, const Operand& b) { return binary("Mod", a, b, {{"fmod", 1}}); }
Array operator==(const Operand& a, const Operand& b) { return binary("Equal", a, b); }
Array operator!=(const Operand& a, const Operand& b) { return ~(a == b); }
Array operator<(const Operand& a, const Operand& b) { return binary("Less", a, b); }
Array operator<=(const Operand& a, const Operand& b) { return binary("LessOrEqual", a, b); }
Array operator>(const Operand& a, const Operand& b) { return binary("Greater", a, b); }
Array operator>=(const Operand& a, const Operand& b) { return binary("GreaterOrEqual", a, b); }
Array operator-(const Array& x) { return op("Neg", {x}); }
Array matmul(const Operand& a, const Operand& b) { return binary("MatMul", a, b); }

Array power(const Operand& a, const Operand& b) {
  const auto* exponent = std::get_if<Plain>(&b.value);
  const auto* whole = exponent != nullptr ? std::get_if<int64_t>(&exponent->value) : nullptr;
  return whole != nullptr && *whole == 2 ? a * a : binary("Pow", a, b);  // An eager Pow never sees its exponent.
}

Array operator&(const Operand& a, const Operand& b) { return logical_or_bitwise("And", "BitwiseAnd", a, b); }
Array operator|(const Operand& a, const Operand& b) { return logical_or_bitwise("Or", "BitwiseOr", a, b); }
Array operator^(const Operand& a, const Operand& b) { return logical_or_bitwise("Xor", "BitwiseXor", a, b); }
Array operator~(const Array& x) { return op(x.dtype() == DType::kBool ? "Not" : "BitwiseNot", {x}); }

Array true_divide(const Operand& a, const Operand& b) {
  const auto [dividend, divisor] = like_typed(a, b);
  return op("Div", {real(dividend), real(divisor)});
}

Array floor_divide(const Operand& a, const Operand& b) {
  const auto [dividend, divisor] = like_typed(a, b);
  const DType dtype = dividend.dtype();
  // One pass instead of nine. A builder's models keep to ONNX, so that other runtimes can load them.
  if (is_integer(dtype) && !dividend.is_recorded() && !divisor.is_recorded()) {
    return op("runnel.FloorDiv", {dividend, divisor});
  }
  Array quotient = dividend / divisor;
  if (family_of(dtype) == TypeFamily::kUnsigned) return quotient;
  if (is_integer(dtype)) return quotient - falls_short(dividend - quotient * divisor, divisor).astype(dtype);
  // The floor of the rounded quotient would make 1 // 0.1 ten, which is one too many.
  const Array remainder = dividend % divisor;
  const Array whole = op("Round", {(dividend - remainder) / divisor}) - falls_short(remainder, divisor).astype(dtype);
  return op("Where", {divisor == 0, quotient, whole});
}

Array floor_mod(const Operand& a, const Operand& b) {
  const auto [dividend, divisor] = like_typed(a, b);
  if (!is_float(dividend.dtype())) return op("Mod", {dividend, divisor});
  const Array remainder = dividend % divisor;  // The base opset has no other kind for floats.
  return op("Where", {falls_short(remainder, divisor), remainder + divisor, remainder});
}

Array Array::astype(DType dtype) const {
  return dtype == this->dtype() ? *this : op("Cast", {*this}, {{"to", static_cast<int64_t>(dtype)}});
}

Array Array::reshape(const Shape& shape) const {
  static const Attributes kAllowZero = {{"allowzero", 1}};
  return op("Reshape", {*this, shape}, kAllowZero);
}

Array Array::transpose(const std::vector<int64_t>& order) const {
  if (order.empty()) return op("Transpose", {*this});
  std::vector<int64_t> from_zero = order;
  for (int64_t& axis : from_zero) axis += axis < 0 ? rank() : 0;
  return op("Transpose", {*this}, {{"perm", std::move(from_zero)}});
}

Array Array::sum(const ReducedAxes& axes, bool keepdims) const {
  return reduce("ReduceSum", counted(*this), axes, keepdims);
}

Array Array::prod(const ReducedAxes& axes, bool keepdims) const {
  return reduce("ReduceProd", counted(*this), axes, keepdims);
}

Array Array::mean(const ReducedAxes& axes, bool keepdims) const {
  return reduce("ReduceMean", real(*this), axes, keepdims);
}

Array Array::max(const ReducedAxes& axes, bool keepdims) const { return reduce("ReduceMax", *this, axes, keepdims); }
Array Array::min(const ReducedAxes& axes, bool keepdims) const { return reduce("ReduceMin", *this, axes, keepdims); }
Array Array::any(const ReducedAxes& axes, bool keepdims) const { return astype(DType::kBool).max(axes, keepdims); }
Array Array::all(const ReducedAxes& axes, bool keepdims) const { return astype(DType::kBool).min(axes, keepdims); }
Array Array::argmax(std::optional<int64_t> axis) const { return find_extreme("ArgMax", *this, axis); }
Array Array::argmin(std::optional<int64_t> axis) const { return find_extreme("ArgMin", *this, axis); }

}  // namespace runnel

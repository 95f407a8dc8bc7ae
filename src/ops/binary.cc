#include <algorithm>
#include <array>
#include <cmath>

#include "ops/blocks.h"
#include "ops/elementwise.h"

namespace runnel {
namespace {

using enum BinaryKind;

bool is_comparison(BinaryKind kind) { return kind >= kEqual && kind <= kLessOrEqual; }

TypeSet operand_types(BinaryKind kind) {
  if (kind == kEqual) {
    return {[](DType dtype) { return family_of(dtype) != TypeFamily::kComplex; }, "comparable values"};
  }
  if (kind >= kShiftLeft || kind == kFloorDivide) return kIntegers;
  if (kind >= kAnd) return kIntegersOrBools;
  return kind == kMin || kind == kMax ? kNumbersOrBools : kNumbers;
}

template <class T, class Function>
void combine(std::span<T> a, std::span<const T> b, const Function& function) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = static_cast<T>(function(a[i], b[i]));
}

template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) require(b != 0, "an integer is divided by zero");
  if constexpr (std::is_same_v<T, int64_t>) {
    if (b == -1) return static_cast<T>(0 - static_cast<uint64_t>(a));
  }
  return a / b;
}

template <class T>
T remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) - static_cast<uint64_t>(divide(a, b)) * b);
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T modulo(T a, T b) {
  const T rest = remainder(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

template <class T>
T floor_divide(T a, T b) {
  return modulo(a, b) == remainder(a, b) ? divide(a, b) : divide(a, b) - 1;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    uint64_t result = 1;
    auto square = static_cast<uint64_t>(base);
    // A negative power of anything but 1 and -1 is a fraction.
    if (std::cmp_less(exponent, 0) && square * square != 1) return 0;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
      if ((bits & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
void compute_bits(BinaryKind kind, std::span<T> a, std::span<const T> b) {
  const auto is_too_far = [](T distance) { return static_cast<uint64_t>(distance) >= 64; };
  switch (kind) {
    case kAnd: return combine(a, b, std::bit_and());
    case kOr: return combine(a, b, std::bit_or());
    case kXor: return combine(a, b, std::bit_xor());
    case kShiftLeft: return combine(a, b, [&](T x, T y) { return is_too_far(y) ? 0 : static_cast<uint64_t>(x) << y; });
    default: return combine(a, b, [&](T x, T y) { return is_too_far(y) ? x >> 63 >> 1 : x >> y; });
  }
}

template <class T>
void compute(BinaryKind kind, std::span<T> a, std::span<const T> b) {
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;  // Unsigned, so that overflow wraps.
  const auto is_nan = [](T x) { return std::isnan(static_cast<double>(x)); };
  switch (kind) {
    case kAdd: return combine(a, b, std::plus<Ring>());
    case kSubtract: return combine(a, b, std::minus<Ring>());
    case kMultiply: return combine(a, b, std::multiplies<Ring>());
    case kDivide: return combine(a, b, divide<T>);
    case kFloorDivide: return combine(a, b, floor_divide<T>);
    case kPower: return combine(a, b, power<T>);
    case kModulo: return combine(a, b, modulo<T>);
    case kRemainder: return combine(a, b, remainder<T>);
    case kMin: return combine(a, b, [&](T x, T y) { return x < y || is_nan(x) ? x : y; });
    case kMax: return combine(a, b, [&](T x, T y) { return x > y || is_nan(x) ? x : y; });
    case kLeaky: return combine(a, b, [](T x, T y) { return x > 0 ? Ring(x) : Ring(x) * Ring(y); });
    case kEqual: return combine(a, b, std::equal_to());
    case kLess: return combine(a, b, std::less());
    case kLessOrEqual: return combine(a, b, std::less_equal());
    default:
      if constexpr (std::is_integral_v<T>) compute_bits(kind, a, b);
  }
}

/// 1 or 0 where one of the two is certain.
Dim truth(bool certainly, bool certainly_not) {
  if (certainly) return 1;
  return certainly_not ? 0 : Dim::unknown();
}

Dim compute_symbolically(BinaryKind kind, const Dim& a, const Dim& b) {
  // Rounding toward zero and toward minus infinity agree only here.
  const bool is_plain_division = a.is_nonnegative() && provably_less(0, b);
  switch (kind) {
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return is_plain_division ? floor_div(a, b) : Dim::unknown();
    case kModulo:
    case kRemainder: return is_plain_division ? a - floor_div(a, b) * b : Dim::unknown();
    case kMin: return min(a, b);
    case kMax: return max(a, b);
    case kEqual: return truth(a == b, differ(a, b));
    case kLess: return truth(provably_less(a, b), provably_less(b, a + 1));
    case kLessOrEqual: return truth(provably_less(a, b + 1), provably_less(b, a));
    default: return Dim::unknown();
  }
}

/// The element of a followed tensor at position `index` of the shape that it is broadcast to.
const Dim& broadcast_element(const Dims& contents, const Dims& shape, const Shape& to, int64_t index) {
  return contents[offset_of(index, to, Layout::dense(shape_of(shape)).broadcast(to).strides)];
}

void compare_strings(const Run& run) {
  const auto* a = reinterpret_cast<const std::string*>(run.inputs[0]);
  const auto* b = reinterpret_cast<const std::string*>(run.inputs[1]);
  auto* equal = reinterpret_cast<bool*>(run.output);
  for (int64_t i = 0; i < run.count; ++i) equal[i] = a[i * run.strides[0]] == b[i * run.strides[1]];
}

}  // namespace

std::string to_string(BinaryKind kind) {
  constexpr std::array kNames = {"add",   "subtract", "multiply",   "divide",        "floor_divide",
                                 "power", "modulo",   "remainder",  "min",           "max",
                                 "leaky", "equal",    "less",       "less_or_equal", "and",
                                 "or",    "xor",      "shift_left", "shift_right"};
  return kNames.at(static_cast<size_t>(kind));
}

bool Binary::is_commutative() const {
  constexpr std::array kCommutative = {kAdd, kMultiply, kMin, kMax, kEqual, kAnd, kOr, kXor};
  return std::ranges::count(kCommutative, kind) != 0;
}

Type Binary::infer(const InferContext& c) const {
  const Type& a = c.tensor(0, operand_types(kind));
  const Type& b = c.tensor_like(1, 0);
  Type result = Type::tensor(is_comparison(kind) ? DType::kBool : a.dtype, broadcast_dims(a.shape, b.shape));
  if (a.contents && b.contents && result.is_followable()) {
    const Shape shape = shape_of(result.shape);
    Dims& contents = result.contents.emplace();
    for (int64_t i = 0; i < shape.count(); ++i) {
      contents.push_back(compute_symbolically(kind, broadcast_element(*a.contents, a.shape, shape, i),
                                              broadcast_element(*b.contents, b.shape, shape, i)));
    }
  }
  return result;
}

void Binary::eval(const EvalContext& c) const {
  if (c.input(0).dtype() == DType::kString) return for_each_run(c, [](const Run& run) { compare_strings(run); });
  with_wide_type(c.input(0).dtype(), [&]<class T>() {
    map_blocks<T>(c, [&](std::span<T> a, std::span<const T> b) { compute(kind, a, b); });
  });
}

Type Select::infer(const InferContext& c) const {
  const Dims values = broadcast_dims(c.tensor(1).shape, c.tensor_like(2, 1).shape);
  return Type::tensor(c.tensor(1).dtype, broadcast_dims(c.tensor(0, kBools).shape, values));
}

void Select::eval(const EvalContext& c) const {
  const DType dtype = c.output().dtype();
  const auto width = static_cast<int64_t>(element_size(dtype));
  for_each_run(c, [&](const Run& run) {
    const auto side_at = [&](int64_t i) { return run.inputs[0][i * run.strides[0]] != std::byte{0} ? 1 : 2; };
    for (int64_t first = 0, last = 0; first < run.count; first = last) {
      const int side = side_at(first);
      while (last < run.count && side_at(last) == side) ++last;
      copy_run(dtype, run.inputs[side] + first * run.strides[side] * width, run.strides[side],
               run.output + first * width, 1, last - first);
    }
  });
}

bool is_result_of(Wire wire, BinaryKind kind) {
  return wire.op<Binary>() != nullptr && wire.op<Binary>()->kind == kind;
}

}  // namespace runnel

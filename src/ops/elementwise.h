// Operators that compute each element on its own. Inputs broadcast as in NumPy.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace runnel {

enum class UnaryKind : uint8_t {
  // On any number.
  kAbs,
  kNegate,
  kSign,
  // On integers, bit by bit, and on booleans.
  kNot,
  // From floats to booleans.
  kIsNan,
  // On floats.
  kClamp,        ///< To [alpha, beta]. NaN stays NaN.
  kHardSigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  kHardSwish,    ///< x * clamp(alpha * x + beta, 0, 1)
  kSwish,        ///< x * sigmoid(alpha * x)
  kElu,          ///< x where positive, else alpha * (exp(x) - 1)
  kGelu,
  kGeluTanh,
  kSigmoid,
  kSoftplus,
  kFloor,
  kCeil,
  kRound,  ///< Ties go to even.
  kReciprocal,
  kSqrt,
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
};

enum class BinaryKind : uint8_t {
  // On numbers. Integers wrap.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,       ///< Integers round toward zero, and dividing one by zero is an error.
  kFloorDivide,  ///< Integers alone, rounding down.
  kPower,
  kModulo,     ///< With the divisor's sign.
  kRemainder,  ///< With the dividend's sign.
  kMin,        ///< NaN wins.
  kMax,
  kLeaky,  ///< a where it is not negative, else a * b
  // To booleans. Equality takes strings too.
  kEqual,
  kLess,
  kLessOrEqual,
  // On integers, bit by bit, and on booleans.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
};

std::string to_string(UnaryKind kind);
std::string to_string(BinaryKind kind);

struct Unary {
  static constexpr std::string_view kName = "Unary";
  static constexpr Traits kTraits{.arithmetic = true};
  UnaryKind kind;
  double alpha = 0;
  double beta = 0;

  bool operator==(const Unary&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

struct Binary {
  static constexpr std::string_view kName = "Binary";
  static constexpr Traits kTraits{.arithmetic = true};
  BinaryKind kind;

  bool is_commutative() const;
  bool operator==(const Binary&) const = default;
  std::string describe() const { return to_string(kind); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Input 1 where input 0 is true, and input 2 elsewhere.
struct Select {
  static constexpr std::string_view kName = "Select";
  static constexpr Traits kTraits{.moved_inputs = 0b110};

  bool operator==(const Select&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Between numbers and booleans, as `store_elements` says.
struct Cast {
  static constexpr std::string_view kName = "Cast";
  DType to;
  /// Whether values too large for a narrow float become its largest, rather than infinity or NaN.
  bool saturate = false;
  /// Whether the model does not ask for this rounding, so that it may be skipped when the value is widened again.
  bool optional = false;

  bool operator==(const Cast&) const = default;
  std::string describe() const { return to_string(to); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

inline Wire unary(UnaryKind kind, Wire x, double alpha = 0, double beta = 0) {
  return emit(Unary{kind, alpha, beta}, {x});
}
inline Wire binary(BinaryKind kind, Wire a, Wire b) { return emit(Binary{kind}, {a, b}); }
inline Wire select(Wire condition, Wire yes, Wire no) { return emit(Select{}, {condition, yes, no}); }
inline Wire cast(Wire x, DType to) { return x.dtype() == to ? x : emit(Cast{to}, {x}); }

/// A scalar of `x`'s type.
inline Wire scalar_like(Wire x, double value) { return x.graph().scalar(x.dtype(), value); }

inline Wire operator+(Wire a, Wire b) { return binary(BinaryKind::kAdd, a, b); }
inline Wire operator-(Wire a, Wire b) { return binary(BinaryKind::kSubtract, a, b); }
inline Wire operator*(Wire a, Wire b) { return binary(BinaryKind::kMultiply, a, b); }
inline Wire operator/(Wire a, Wire b) { return binary(BinaryKind::kDivide, a, b); }
inline Wire operator+(Wire a, double b) { return a + scalar_like(a, b); }
inline Wire operator-(Wire a, double b) { return a - scalar_like(a, b); }
inline Wire operator*(Wire a, double b) { return a * scalar_like(a, b); }
inline Wire operator/(Wire a, double b) { return a / scalar_like(a, b); }
inline Wire operator-(Wire x) { return unary(UnaryKind::kNegate, x); }

/// Whether `wire` is the result of that operation.
bool is_result_of(Wire wire, UnaryKind kind);
bool is_result_of(Wire wire, BinaryKind kind);

}  // namespace runnel

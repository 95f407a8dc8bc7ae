// Patterns that read as the formulas which they match.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/rewrite.h"
#include "ops/elementwise.h"

namespace runnel {

/// A pattern that occurs twice in a formula must match the same wire both times.
class Pattern {
 public:
  using Test = std::function<bool(Wire)>;

  /// Matches anything.
  Pattern() : Pattern(nullptr) {}
  /// Matches a wire that passes `test`, and whose producer's inputs match `operands`; either way round if it commutes.
  explicit Pattern(Test test, std::vector<Pattern> operands = {});
  /// Matches a scalar that is about `value`, as exporters round their constants, to float16 too.
  Pattern(double value);  // NOLINT(google-explicit-constructor)

  static Pattern any_of(std::vector<Pattern> alternatives);

  /// Looks at the operator alone, which turns most nodes away at almost no cost.
  bool may_end_in(const Op& op) const { return !ends_in_binary_ || op.as<Binary>() != nullptr; }

 private:
  friend class Match;
  friend Pattern binary(BinaryKind kind, const Pattern& a, const Pattern& b);
  struct Term;
  std::shared_ptr<const Term> term_;
  bool ends_in_binary_ = false;
};

class Match {
 public:
  Match(const Pattern& pattern, Wire wire);

  explicit operator bool() const { return matched_; }
  /// The wire that a part of the pattern matched; null for an alternative that was not taken.
  Wire operator[](const Pattern& part) const;

 private:
  using Rest = FunctionRef<bool()>;

  bool match(const Pattern& pattern, Wire wire, Rest rest);
  bool match_operands(std::span<const Pattern> patterns, std::span<const Wire> wires, Rest rest);

  std::vector<std::pair<const Pattern::Term*, Wire>> bindings_;
  bool matched_;
};

/// A rule that replaces what matches `pattern`, unless `replace` returns a null wire.
Rule rule(std::string_view name, Pattern pattern, std::function<Wire(const Match&)> replace);

/// Any known number.
Pattern any_scalar();
Pattern unary(UnaryKind kind, const Pattern& x);
Pattern binary(BinaryKind kind, const Pattern& a, const Pattern& b);
/// `x` times a factor, whether written as a product or a quotient.
Pattern scaled(const Pattern& x, double factor);
/// `a * b * c`, however it is grouped.
Pattern product_of(const Pattern& a, const Pattern& b, const Pattern& c);

inline Pattern operator+(const Pattern& a, const Pattern& b) { return binary(BinaryKind::kAdd, a, b); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return binary(BinaryKind::kSubtract, a, b); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return binary(BinaryKind::kMultiply, a, b); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return binary(BinaryKind::kDivide, a, b); }

}  // namespace runnel

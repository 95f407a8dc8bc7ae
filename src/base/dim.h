// Symbolic sizes.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "runnel/shape.hpp"

namespace runnel {

/// An integer that may depend on symbols, each of which stands for a size and so is never negative.
///
/// It is kept as a polynomial in a canonical form, so equal forms prove equal values; unequal forms prove nothing. An
/// *unknown* is what remains of a data-dependent size or an overlong expression: arithmetic on it gives unknown, and
/// like NaN it equals nothing.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t value) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  static Dim symbol(int id);
  static Dim unknown();

  bool is_constant() const { return !terms_; }
  bool is_unknown() const;
  /// Unknown, or so long that arithmetic on it soon would be.
  bool is_unwieldy() const;
  /// The value of a constant. Anything else is an internal error.
  int64_t value() const;
  /// True only if that is certain.
  bool is_nonnegative() const;

  /// Whether the two are *provably* equal.
  bool operator==(const Dim& other) const {
    return constant_ == other.constant_ && (is_constant() ? other.is_constant() : has_terms_of(other));
  }

  /// This expression with each symbol replaced.
  Dim substitute(FunctionRef<Dim(int id)> replacement) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  /// Rounds toward minus infinity. Dividing by zero gives zero, which is what an empty tensor's sizes need.
  friend Dim floor_div(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  /// The size that two axes broadcast to, supposing that they can.
  friend Dim broadcast(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  friend struct DimAlgebra;
  struct Term;

  bool has_terms_of(const Dim& other) const;

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;  // Null for a constant, empty for an unknown.
};

/// For a positive divisor.
inline Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }

/// Whether the two are *provably* different.
bool differ(const Dim& a, const Dim& b);

/// Whether `a < b` is certain.
bool provably_less(const Dim& a, const Dim& b);

using Dims = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
Dims dims_of(std::span<const int64_t> sizes);
bool all_constant(std::span<const Dim> dims);
/// The values of sizes that are all constant.
Shape shape_of(std::span<const Dim> dims);
std::string to_string(const Dims& dims);

}  // namespace runnel

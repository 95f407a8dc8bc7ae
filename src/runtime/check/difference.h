// How far one value is from another, and how much of that rounding explains.
#pragma once

#include <cstdint>
#include <string>

#include "runnel/model.hpp"

namespace runnel::check {

/// Elements that are not finite in either value take no part in the sums.
struct Difference {
  bool has_same_form = true;  ///< Kinds, types and shapes.
  DType dtype = DType::kUndefined;
  int64_t elements = 0;
  int64_t unequal = 0;
  double squared_error = 0;
  double squared_expected = 0;
  double largest = 0;
  int64_t expected_not_finite = 0;
  int64_t actual_not_finite = 0;

  /// The relative L2 error.
  double relative() const;
  /// False where no tolerance could apply: another form, or NaN or infinity where all should be finite.
  bool is_measurable() const { return has_same_form && (actual_not_finite == 0 || expected_not_finite != 0); }
};

Difference measure(const Value& expected, const Value& actual);

/// Whether a right computation may be this far off, on inputs that it is not unusually sensitive to.
bool is_rounding(const Difference& difference, Precision precision);

/// A float tensor with each element moved by a few units in its last place, in a seeded direction times `sign`. Any
/// other value as it is.
Value disturbed(const Value& value, int sign);

/// As in "relative error 2.1e-07, at most 3.0e-06".
std::string to_string(const Difference& difference);

}  // namespace runnel::check

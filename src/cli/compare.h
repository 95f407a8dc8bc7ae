// Judging a result against the expected one.
#pragma once

#include <optional>
#include <string>

#include "runnel/value.hpp"

namespace runnel::cli {

/// A float passes when |expected - actual| <= absolute + relative * |expected|. Other elements must be equal.
struct Tolerance {
  double absolute = 1e-3;
  double relative = 1e-3;
  /// Limits the actual floats to [0, 255] first.
  bool clamp_to_pixels = false;
};

/// What differs, with the worst element and the number of bad ones. None if the values agree.
std::optional<std::string> find_difference(const Value& expected, const Value& actual, const Tolerance& tolerance);

}  // namespace runnel::cli

#pragma once

#include <gtest/gtest.h>

#include "runnel/tensor.hpp"

namespace runnel::test {

/// How far numbers may lie from those expected. Infinities and NaNs must always match exactly.
struct Tolerance {
  /// The parts of a tensor that are measured, each on its own. Rows run along the last axis.
  enum class Parts : uint8_t { kWhole, kRows, kColumns, kElements };

  /// Of the L2 norm of the expected part.
  double relative = 1e-5;
  /// Allowed on top of that, for each element.
  double absolute = 0;
  Parts parts = Parts::kWhole;
};

inline constexpr Tolerance kExact{.relative = 0};

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance = {});

/// Any NaN stands for any other.
inline testing::AssertionResult is_same(const Tensor& actual, const Tensor& expected) {
  return is_close(actual, expected, kExact);
}

}  // namespace runnel::test

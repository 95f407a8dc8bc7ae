// Finds how a constant float32 matrix is stored, by looking back through its recipe.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace runnel {

/// Each has a row for each filter.
struct NarrowWeights {
  /// 16-bit floats, or integer codes of 8 or 4 bits.
  Wire values;
  /// For codes: the float32 scale and the zero point of each `block` of a row, of which the last may be short.
  Wire scales{};
  Wire zero_points{};
  int64_t block = 0;

  static std::optional<NarrowWeights> of(Wire matrix, int filter_axis);
};

}  // namespace runnel

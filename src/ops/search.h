// Operators that find int64 positions. Wherever they compare, NaN counts as larger than any number.
#pragma once

#include "graph/graph.h"
#include "ops/window.h"

namespace runnel {

/// The positions of the k most extreme elements along `axis`, the most extreme first. Input 1 is k. Of equal
/// elements the earlier wins.
struct TopK {
  static constexpr std::string_view kName = "TopK";
  int axis = 0;
  bool largest = true;

  bool operator==(const TopK&) const = default;
  std::string describe() const { return fmt::format("{} along axis {}", largest ? "largest" : "smallest", axis); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Where a boolean tensor is true, as [rank, count].
struct NonZero {
  static constexpr std::string_view kName = "NonZero";

  bool operator==(const NonZero&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Groups the equal rows of a matrix. The results are the first row of each group, the group of each row, and the size
/// of each group.
struct UniqueRows {
  static constexpr std::string_view kName = "UniqueRows";
  /// Whether groups come in ascending order, rather than that of their first rows.
  bool sorted = true;

  bool operator==(const UniqueRows&) const = default;
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// For each element of a channels-last image's maximum pool, the first pixel that holds it, counted within the image.
struct PoolArgMax {
  static constexpr std::string_view kName = "PoolArgMax";
  Window window;

  bool operator==(const PoolArgMax&) const = default;
  std::string describe() const { return to_string(window); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The position of the first of the most extreme elements. The axis remains, with the size 1.
inline Wire arg_extreme(Wire x, int axis, bool largest = true) {
  return emit(TopK{checked_axis(axis, x.rank()), largest}, {x, x.graph().size(1)});
}

}  // namespace runnel

// Operators whose result is another way to look at their first input.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace runnel {

using Axes = std::vector<int>;

/// To the shape in input 1, where one size may be -1 to stand for whatever is left.
struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  static constexpr Traits kTraits{.moved_inputs = 1};
  /// Whether a size of 0 stands for the input's size on that axis.
  bool zero_copies = false;

  bool operator==(const Reshape&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  std::optional<Layout> view(const InferContext& c, const Layout& input, const Shape& output) const;
};

/// Axis `i` of the result is axis `order[i]` of the input.
struct Transpose {
  static constexpr std::string_view kName = "Transpose";
  static constexpr Traits kTraits{.moved_inputs = 1};
  Axes order;

  bool operator==(const Transpose&) const = default;
  std::string describe() const { return join(order); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  std::optional<Layout> view(const InferContext& c, const Layout& input, const Shape& output) const;
};

/// Along one axis, from input 1 up to input 2, as Python slices: negative bounds count from the end, and bounds past
/// the axis stop at it.
struct Slice {
  static constexpr std::string_view kName = "Slice";
  static constexpr Traits kTraits{.moved_inputs = 1};
  int axis = 0;
  int64_t step = 1;

  bool operator==(const Slice&) const = default;
  std::string describe() const { return fmt::format("axis {}, step {}", axis, step); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  std::optional<Layout> view(const InferContext& c, const Layout& input, const Shape& output) const;
};

/// To what its own shape and the shape in input 1 broadcast to.
struct Broadcast {
  static constexpr std::string_view kName = "Broadcast";
  static constexpr Traits kTraits{.moved_inputs = 1};

  bool operator==(const Broadcast&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  std::optional<Layout> view(const InferContext& c, const Layout& input, const Shape& output) const;
};

// In these functions, negative axes count from the end.

Wire reshape(Wire x, const Dims& shape);
/// Adds axes of size 1, at these positions of the result.
Wire unsqueeze(Wire x, const Axes& axes);
Wire squeeze(Wire x, const Axes& axes);
/// Adds leading axes of size 1.
Wire with_rank(Wire x, int rank);
Wire transpose(Wire x, const Axes& order);
Wire move_axis(Wire x, int from, int to);
Wire slice(Wire x, int axis, const Dim& begin, const Dim& end, int64_t step = 1);
Wire broadcast_to(Wire x, const Dims& shape);

Axes identity_order(int rank);
Axes inverse_order(const Axes& order);
/// Checked, counted from 0, and sorted. An axis named twice is an error.
Axes checked_axes(const Axes& axes, int rank);

/// Item `i` of the result is `items[order[i]]`.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Axes& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int axis : order) result.push_back(items[axis]);
  return result;
}

}  // namespace runnel

// Operators that copy elements of any type into a new arrangement.
#pragma once

#include "graph/graph.h"

namespace runnel {

struct Concat {
  static constexpr std::string_view kName = "Concat";
  static constexpr Traits kTraits{.moved_inputs = ~0U};
  int axis = 0;

  bool operator==(const Concat&) const = default;
  std::string describe() const { return fmt::format("axis {}", axis); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Input 1 holds the amounts before each axis, then those after; a negative amount crops. Input 2 is the constant.
struct Pad {
  enum class Mode : uint8_t { kConstant, kEdge, kReflect, kSymmetric, kWrap };

  static constexpr std::string_view kName = "Pad";
  static constexpr Traits kTraits{.moved_inputs = 0b101};
  Mode mode = Mode::kConstant;

  /// For each position of a padded axis, the input's position that it shows; -1 for the constant.
  std::vector<int64_t> sources(int64_t size, int64_t before, int64_t after) const;

  bool operator==(const Pad&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Picks slices of input 0 along `axis`. Negative indices count from the end.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  static constexpr Traits kTraits{.moved_inputs = 1};
  int axis = 0;

  bool operator==(const Gather&) const = default;
  std::string describe() const { return fmt::format("axis {}", axis); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

[[noreturn]] void fail_for_index(int64_t index, int64_t size);

/// An index from `-size` up to `size`, as a position from 0.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail_for_index(index, size);
  return index < 0 ? index + size : index;
}

/// Element `i` of a dense int32 or int64 tensor.
inline int64_t index_at(const Tensor& indices, int64_t i) {
  return indices.dtype() == DType::kInt64 ? indices.data<int64_t>()[i] : indices.data<int32_t>()[i];
}

inline Wire concat(const Wires& parts, int axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const Concat op{checked_axis(axis, parts[0].rank())};
  return parts.size() == 1 ? parts[0] : emit(op, parts);
}

inline Wire gather(Wire x, Wire indices, int axis) { return emit(Gather{checked_axis(axis, x.rank())}, {x, indices}); }

}  // namespace runnel

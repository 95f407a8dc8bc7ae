// Reading and writing the places that a tensor of indices names. Negative indices count from the end.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/reduce.h"

namespace runnel {

/// How indices name places in the data.
struct Addressing {
  enum class Kind : uint8_t {
    /// Each index names an element: the one at the index's own position, but for `axis`.
    kElements,
    /// The indices' last axis holds tuples, each of which names a slice by its positions on the axes from `axis` on.
    /// The axes before `axis` are a batch, which the data and the indices share.
    kTuples,
  };

  Kind kind = Kind::kElements;
  int axis = 0;

  bool operator==(const Addressing&) const = default;
};

std::string to_string(const Addressing& addressing);

/// The places of input 0 that input 1 names.
struct GatherAt {
  static constexpr std::string_view kName = "GatherAt";
  static constexpr Traits kTraits{.moved_inputs = 1};
  Addressing addressing;

  bool operator==(const GatherAt&) const = default;
  std::string describe() const { return to_string(addressing); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Input 0, with input 2 written to the places that input 1 names, in order.
struct ScatterAt {
  static constexpr std::string_view kName = "ScatterAt";
  Addressing addressing;
  /// How an update joins what is there, if it does not replace it. Not kMean.
  std::optional<ReduceKind> reduction{};

  bool operator==(const ScatterAt&) const = default;
  std::string describe() const { return to_string(addressing); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

inline Addressing elements_along(int axis) { return {Addressing::Kind::kElements, axis}; }
inline Addressing tuples_from(int axis) { return {Addressing::Kind::kTuples, axis}; }

}  // namespace runnel

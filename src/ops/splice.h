#pragma once

#include "graph/graph.h"

namespace runnel {

/// Writes new keys or values into a cache of [batch, heads, positions, depth], from a position of its own for each item
/// of the batch. A cache with fewer positions than the length is first filled up with zeros.
struct Splice {
  enum Input : uint8_t { kCache, kUpdate, kStarts, kLength };

  static constexpr std::string_view kName = "Splice";
  static constexpr int kAxis = 2;

  /// Whether for these inputs it is a concatenation.
  static bool only_appends(const EvalContext& c);

  bool operator==(const Splice&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

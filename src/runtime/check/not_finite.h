// Finds where a run first meets a NaN, and where an infinity.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "graph/graph.h"

namespace runnel::check {

struct Sighting {
  std::string nodes;  ///< The source nodes at which it was seen.
  std::string op;
  /// Empty if the node made it. Else where the node got it from, as in `the input "x"`.
  std::string source;
  int64_t count = 0;
  std::string value;  ///< The type of the tensor that holds it.
};

struct NotFinite {
  std::optional<Sighting> nan{};
  std::optional<Sighting> infinity{};

  /// Takes each node of a run in turn, as a `NodeWatcher` does.
  void watch(const Node& node, std::span<const Value> values);
};

}  // namespace runnel::check

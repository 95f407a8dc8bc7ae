// A compiled graph as boxes and arrows, and the files that show them.
#pragma once

#include <string>
#include <vector>

namespace runnel::cli {

struct Box {
  enum class Kind : uint8_t { kPort, kStep, kFusedStep, kView };

  Kind kind;
  int depth = 0;                   ///< How many branches and loops it lies within.
  std::vector<std::string> lines;  ///< A title, and then details.
  std::vector<size_t> sources{};   ///< The earlier boxes that it reads.
};

/// In an order in which they can run.
using Diagram = std::vector<Box>;

/// One column of boxes, with arrows that skip boxes in lanes on its left.
std::string to_svg(const Diagram& diagram);

/// For Graphviz to lay out.
std::string to_dot(const Diagram& diagram);

}  // namespace runnel::cli

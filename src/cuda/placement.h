// What the CUDA device leaves to the CPU, as people are told it. Nothing here needs a GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace runnel::cuda {

struct CpuStep {
  std::string op;
  std::string nodes;  ///< The source nodes that it came from.
  /// Whether it only works out sizes and conditions, or runs a subgraph on the GPU.
  bool only_steers = false;
};

/// Branches and loop bodies count too, but not the parts that are lowered at run time.
std::vector<CpuStep> steps_on_cpu(std::shared_ptr<const Graph> lowered);

}  // namespace runnel::cuda

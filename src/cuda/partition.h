// Deciding which nodes run on the GPU, and in how few pieces.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace runnel::cuda {

/// Nodes that run as one program. All their sizes follow from the inputs' shapes and the settings' values.
struct Region {
  struct Input {
    Wire wire;
    bool is_setting = false;  ///< Whether a program suits only one value of it.
    bool is_operand = false;  ///< Whether kernels may read it.
  };

  /// Those with no lowering only do arithmetic on sizes, which planning evaluates.
  std::vector<const Node*> nodes;
  std::vector<Input> inputs;
  Wires outputs;
};

/// Work for the CPU, and then work for the GPU. Either may be empty.
struct Stage {
  std::vector<const Node*> host_nodes;
  Region region;
};

enum class Site : uint8_t { kHost, kPlanning, kGpu };

struct Partition {
  std::vector<Site> sites;  ///< By node id.
  std::vector<Stage> stages;

  /// Whether the kernels of `node` may read the elements of that input.
  bool is_operand(const Node& node, int input) const;
};

/// Whether all its inputs and results are a few integers, which are likely to become a size or a condition.
bool works_on_counts(const Node& node);

/// A new stage begins only where the CPU needs a result of the GPU.
Partition partition(const Graph& graph);

}  // namespace runnel::cuda

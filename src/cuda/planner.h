// From a graph to programs. Nothing here needs a GPU.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cuda/lowering.h"
#include "cuda/partition.h"

namespace runnel::cuda {

/// A constant in the form that its readers want.
struct Weight {
  Wire wire;
  WeightForm form;
};

/// What is decided about a graph before its sizes are known.
class Planner {
 public:
  Planner(std::shared_ptr<const Graph> lowered, const Target& target);

  const Graph& graph() const { return *graph_; }
  const std::vector<Stage>& stages() const { return partition_.stages; }
  /// An `Address` counts these.
  const std::vector<Weight>& weights() const { return weights_; }

  /// Takes the constant, and gives the weight's bytes.
  Program plan_packing(const Weight& weight) const;

  /// `inputs` are those of the region. Only settings are read, and must be in host memory.
  Program plan(const Region& region, std::span<const Value> inputs) const;

 private:
  class RegionPlanner;

  /// What planning needs to know of a node on the GPU.
  struct NodeFacts {
    const Lowering* lowering = nullptr;
    std::vector<int> weights{};  ///< By input; -1 where it is none.
  };

  void find_weights();
  void find_readers();

  std::shared_ptr<const Graph> graph_;
  Target target_;
  Partition partition_;
  std::vector<Weight> weights_;
  std::vector<NodeFacts> facts_;     // By node id.
  std::vector<int> readers_;         // By edge id: how many kernels' operands it is.
  std::vector<bool> feeds_product_;  // By edge id: whether something reads it as float16 anyway.
};

}  // namespace runnel::cuda

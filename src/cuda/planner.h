// What is decided about a graph before its sizes are known. Nothing here needs a GPU.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cuda/lowering.h"
#include "cuda/partition.h"

namespace runnel::cuda {

/// A constant in the form that its readers want.
struct Weight {
  Wire wire;
  WeightForm form;
};

class Planner {
 public:
  Planner(std::shared_ptr<const Graph> lowered, const Target& target);

  const Target& target() const { return target_; }
  const Graph& graph() const { return *graph_; }
  const std::vector<Stage>& stages() const { return partition_.stages; }
  /// An `Address` counts these.
  const std::vector<Weight>& weights() const { return weights_; }

  /// Takes the constant, and gives the weight's bytes.
  Program plan_packing(const Weight& weight) const;

  // Of a node on the GPU.
  const Lowering& lowering(const Node& node) const { return *facts_[node.id].lowering; }
  std::optional<Term> weight_term(const Node& node, int input) const;

  /// How many kernels' operands it is.
  int readers(Wire wire) const { return readers_[wire.id()]; }
  /// Whether something reads it as float16 anyway.
  bool feeds_product(Wire wire) const { return feeds_product_[wire.id()]; }

 private:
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
  std::vector<int> readers_;         // By edge id.
  std::vector<bool> feeds_product_;  // By edge id.
};

}  // namespace runnel::cuda

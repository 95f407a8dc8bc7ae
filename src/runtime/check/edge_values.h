// The values of a graph's edges on one input, evaluated plainly when they are asked for.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace runnel::check {

/// Edges that are no longer live have values too.
class EdgeValues {
 public:
  EdgeValues(const Graph& graph, std::span<const Value> inputs, RunContext& run, SubgraphRunner& subgraphs);

  Value operator[](Wire wire);

  /// What is evaluated from now on reads this value.
  void replace(Wire wire, Value value);

  /// How far `wire` moves when all that enters the nodes from id `first_node` on is disturbed in its last places, as a
  /// squared L2 distance. No implementation of those nodes can be held to much less.
  double sensitivity(Wire wire, int first_node);

 private:
  /// With `operand` giving the value of each input.
  void evaluate(const Node& node, std::vector<Value>& values, FunctionRef<Value(Wire)> operand);
  Value disturbed_result(Wire wire, int first_node, int sign);

  RunContext& run_;
  SubgraphRunner& subgraphs_;
  std::vector<Value> values_;  // By edge id. Constants are not kept, since all of them together are the whole model.
  std::vector<bool> is_known_;
};

}  // namespace runnel::check

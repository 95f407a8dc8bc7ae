// The rewrite driver.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// Looks at a node with one result, and at the producers of its inputs, which have been rewritten already. It may add
/// nodes, and returns a wire with the same value or a null wire. Nodes that end up unused do no harm.
struct Rule {
  std::string_view name;
  std::function<Wire(const Node&)> apply;
};

using Rules = std::vector<Rule>;

/// A rule that looks at one operator.
template <Operator T>
Rule rule(std::string_view name, Wire (*apply)(const T& op, const Node& node)) {
  return {name, [apply](const Node& node) {
            const T* op = node.op.as<T>();
            return op != nullptr ? apply(*op, node) : Wire();
          }};
}

/// Gives the results that stand for an `old` node in the new graph, where its inputs are `inputs`.
using NodeTranslator = FunctionRef<Wires(const Node& old, const Wires& inputs, Graph& graph)>;

/// Builds a new graph from the live nodes of `old`. Use counts in it include the nodes that are still to come.
std::shared_ptr<const Graph> rebuild(const Graph& old, NodeTranslator translate);

/// Applies the first rule that matches at each node, over and over, until none does. Subgraphs are rewritten when
/// they are compiled.
std::shared_ptr<const Graph> rewrite(std::shared_ptr<const Graph> graph, std::span<const Rule> rules);

}  // namespace runnel

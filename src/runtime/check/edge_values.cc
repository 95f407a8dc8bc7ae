#include "runtime/check/edge_values.h"

#include <algorithm>
#include <map>

#include "graph/evaluate.h"
#include "runtime/check/difference.h"
#include "runtime/reference.h"

namespace runnel::check {
namespace {

/// By id, the nodes that `wire` depends on through edges that `is_open` accepts. Constants end the search.
std::map<int, const Node*> nodes_behind(Wire wire, FunctionRef<bool(Wire)> is_open) {
  std::map<int, const Node*> nodes;
  for (Wires todo = {wire}; !todo.empty();) {
    const Wire next = todo.back();
    todo.pop_back();
    if (!next || next.producer() == nullptr || next.is_constant() || !is_open(next)) continue;
    const Node& node = *next.producer();
    if (nodes.emplace(node.id, &node).second) todo.insert(todo.end(), node.inputs.begin(), node.inputs.end());
  }
  return nodes;
}

}  // namespace

EdgeValues::EdgeValues(const Graph& graph, std::span<const Value> inputs, RunContext& run, SubgraphRunner& subgraphs)
    : run_(run), subgraphs_(subgraphs), values_(graph.edge_count()), is_known_(graph.edge_count()) {
  for (size_t i = 0; i < inputs.size(); ++i) replace(graph.inputs()[i], inputs[i]);
}

Value EdgeValues::operator[](Wire wire) {
  if (wire.is_constant()) return evaluate_constant(wire);
  for (const auto& [id, node] : nodes_behind(wire, [&](Wire edge) { return !is_known_[edge.id()]; })) {
    evaluate(*node, values_, [&](Wire input) { return (*this)[input]; });
    for (const Wire& output : node->outputs) is_known_[output.id()] = true;
  }
  return values_[wire.id()];
}

void EdgeValues::replace(Wire wire, Value value) {
  values_[wire.id()] = std::move(value);
  is_known_[wire.id()] = true;
}

void EdgeValues::evaluate(const Node& node, std::vector<Value>& values, FunctionRef<Value(Wire)> operand) {
  run_.check_interrupt();
  for (const Wire& input : node.inputs) {
    if (input) values[input.id()] = operand(input);
  }
  evaluate_node(node, values, run_, subgraphs_);
  for (const Wire& input : node.inputs) {
    if (input && input.is_constant()) values[input.id()] = {};
  }
}

Value EdgeValues::disturbed_result(Wire wire, int first_node, int sign) {
  const auto is_inside = [&](Wire edge) {
    return edge.producer() != nullptr && !edge.is_constant() && edge.producer()->id >= first_node;
  };
  std::vector<Value> moved(values_.size());
  const auto operand = [&](Wire edge) { return is_inside(edge) ? moved[edge.id()] : disturbed((*this)[edge], sign); };
  for (const auto& [id, node] : nodes_behind(wire, is_inside)) evaluate(*node, moved, operand);
  return operand(wire);
}

double EdgeValues::sensitivity(Wire wire, int first_node) try {
  // A value next to a boundary crosses it in one of the two directions.
  const auto distance = [&](int sign) {
    return measure((*this)[wire], disturbed_result(wire, first_node, sign)).squared_error;
  };
  return std::max(distance(1), distance(-1));
} catch (const Error&) {
  return 0;  // A disturbed number was a setting, such as the scale of a resize.
}

}  // namespace runnel::check

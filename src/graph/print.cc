#include "graph/graph.h"

namespace runnel {
namespace {

std::string reference_to(Wire wire) {
  if (!wire) return "_";
  if (const std::optional<double> number = wire.scalar()) return fmt::format("{:g}", *number);
  if (wire.type().contents && wire.is_constant()) return to_string(*wire.type().contents);
  return wire.is_constant() ? to_string(wire.type()) : fmt::format("%{}", wire.id());
}

std::string definition_of(Wire wire) { return fmt::format("%{}: {}", wire.id(), wire.type()); }

void print(const Graph& graph, const std::string& indent, std::string& text) {
  text += fmt::format("{}graph({})\n", indent, join(graph.inputs(), ", ", definition_of));
  for (const Node* node : graph.nodes()) {
    if (node->is_constant) continue;
    text += fmt::format("{}  {} = {} {}\n", indent, join(node->outputs, ", ", definition_of), node->op,
                        join(node->inputs, ", ", reference_to));
    for (const auto& subgraph : node->op.subgraphs()) print(*subgraph, indent + "    ", text);
  }
  text += fmt::format("{}  return {}\n", indent, join(graph.outputs(), ", ", reference_to));
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph, "", text);
  return text;
}

}  // namespace runnel

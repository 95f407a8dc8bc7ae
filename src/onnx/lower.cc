#include "onnx/lower.h"

#include <algorithm>

#include "onnx/custom_operators.h"
#include "onnx/operator_table.h"
#include "onnx/scope.h"
#include "ops/containers.h"

namespace runnel::onnx {
namespace {

constexpr int64_t kNewestIrVersion = 14;

bool is_known(const SourceNode& node) {
  const std::string name = qualified_type(node);
  return operator_table().contains(name) || find_custom_operator(name) != nullptr;
}

/// The needed nodes whose operators are unknown, subgraphs included.
void find_unknown(const SourceGraph& graph, std::vector<NodePtr>& found) {
  for (const NodePtr& node : needed_nodes(graph)) {
    if (!is_known(*node)) found.push_back(node);
    for (const Attribute& attribute : node->attributes) {
      if (const auto* inner = std::get_if<GraphPtr>(&attribute.value)) find_unknown(**inner, found);
    }
  }
}

std::shared_ptr<const Graph> lower_graph(const SourceGraph& source, const Opsets& opsets) {
  const auto graph = std::make_shared<Graph>();
  Bindings inputs;
  for (const TensorInfo& input : source.inputs) {
    inputs.emplace_back(input.name, graph->add_input(declared_type(input), input.name));
  }
  graph->set_outputs(lower_into(*graph, source, inputs, std::make_shared<Environment>(Environment{opsets})));
  return graph;
}

/// What the main graph's unknown nodes read, as far as lowering the nodes before them tells.
std::map<std::string, Type> types_around_unknown(const SourceModel& model) {
  SourceGraph rest{model.graph.inputs, {}, model.graph.initializers};
  for (const NodePtr& node : needed_nodes(model.graph)) {
    if (is_known(*node)) {
      rest.nodes.push_back(node);
      continue;
    }
    for (const std::string& name : node->outputs) rest.inputs.push_back({.name = name});
    for (const std::string& name : node->inputs) {
      if (!name.empty()) rest.outputs.push_back({.name = name});
    }
  }
  try {
    const std::shared_ptr<const Graph> graph = lower_graph(rest, model.opsets);
    std::map<std::string, Type> types;
    for (size_t i = 0; i < rest.outputs.size(); ++i) {
      types[rest.outputs[i].name] = without_symbols(graph->outputs()[i].type());
    }
    return types;
  } catch (const Error&) {
    return {};  // The unknown operators are the news; this error will come again once they are gone.
  }
}

void warn_of_newer_versions(const SourceModel& model) {
  const auto check = [](std::string_view what, int64_t version, int64_t newest) {
    if (version <= newest) return;
    warn(fmt::format("the model has {} {}, but Runnel has been checked only up to {}", what, version, newest));
  };
  check("IR version", model.ir_version, kNewestIrVersion);
  for (const auto& [domain, newest] : kNewestOpsets) {
    const auto found = model.opsets.find(std::string(domain));
    if (found != model.opsets.end()) check(domain.empty() ? "opset" : found->first + " opset", found->second, newest);
  }
}

}  // namespace

std::vector<std::string> unknown_operators(const SourceModel& model) {
  bool are_all_known = true;  // Which is much quicker to see than which nodes are needed.
  for_each_graph(model.graph, [&](const SourceGraph& graph) {
    are_all_known &= std::ranges::all_of(graph.nodes, [](const NodePtr& node) { return is_known(*node); });
  });
  std::vector<NodePtr> nodes;
  if (!are_all_known) find_unknown(model.graph, nodes);
  if (nodes.empty()) return {};
  std::map<std::string, Type> types = types_around_unknown(model);
  const auto type_of = [&](const std::string& name) { return name.empty() ? "none" : to_string(types[name]); };
  std::vector<std::string> lines;
  for (const NodePtr& node : nodes) {
    lines.push_back(fmt::format("node {}: the operator is unknown (opset {}; inputs: {})", *node,
                                opset_of(model.opsets, *node),
                                node->inputs.empty() ? "none" : join(node->inputs, ", ", type_of)));
  }
  return lines;
}

Type declared_type(const TensorInfo& info) {
  const Type element = info.element ? declared_type(*info.element) : Type();
  switch (info.kind) {
    case TensorInfo::Kind::kSequence: return Type::container(Type::Kind::kSequence, element);
    case TensorInfo::Kind::kOptional: return Type::container(Type::Kind::kOptional, element);
    case TensorInfo::Kind::kMap: return Type::container(Type::Kind::kMap, element, info.dtype);
    case TensorInfo::Kind::kTensor: break;
  }
  if (!info.shape || info.dtype == DType::kUndefined) return {.dtype = info.dtype};
  Dims shape;
  for (const AxisInfo& axis : *info.shape) shape.push_back(axis.size ? Dim(*axis.size) : Dim::unknown());
  return Type::tensor(info.dtype, shape);
}

std::shared_ptr<const Graph> lower(const SourceModel& model) {
  if (const std::vector<std::string> unknown = unknown_operators(model); !unknown.empty()) {
    fail(ErrorCode::kUnsupported, "the model cannot run:\n  {}", join(unknown, "\n  "));
  }
  warn_of_newer_versions(model);
  return lower_graph(model.graph, model.opsets);
}

}  // namespace runnel::onnx

#include "onnx/lower.h"

#include "onnx/operator_table.h"
#include "onnx/scope.h"

namespace runnel::onnx {
namespace {

void find_unknown(const SourceModel& model, const SourceGraph& graph, std::vector<std::string>& found) {
  for (const NodePtr& node : needed_nodes(graph)) {
    if (!operator_table().contains(qualified_type(*node))) {
      const auto opset = model.opsets.find(node->domain);
      found.push_back(fmt::format("node {}: the operator is unknown (opset {})", *node,
                                  opset != model.opsets.end() ? opset->second : 1));
    }
    for (const Attribute& attribute : node->attributes) {
      if (const auto* inner = std::get_if<GraphPtr>(&attribute.value)) find_unknown(model, **inner, found);
    }
  }
}

}  // namespace

std::vector<std::string> unknown_operators(const SourceModel& model) {
  std::vector<std::string> found;
  find_unknown(model, model.graph, found);
  return found;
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
  const auto graph = std::make_shared<Graph>();
  Bindings inputs;
  for (const TensorInfo& input : model.graph.inputs) {
    inputs.emplace_back(input.name, graph->add_input(declared_type(input), input.name));
  }
  graph->set_outputs(lower_into(*graph, model.graph, inputs, std::make_shared<Environment>(Environment{model.opsets})));
  return graph;
}

}  // namespace runnel::onnx

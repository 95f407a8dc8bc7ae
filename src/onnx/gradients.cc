#include "onnx/gradients.h"

#include <algorithm>

namespace runnel::onnx {
namespace {

bool is_gradient(const SourceNode& node) {
  return node.op_type == "Gradient" && node.domain == "ai.onnx.preview.training";
}

/// The values that an attribute names. A missing one is reported when the node is lowered.
std::vector<TensorInfo> named_by(const SourceNode& node, std::string_view name) {
  std::vector<TensorInfo> values;
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  if (found == node.attributes.end()) return values;
  if (const auto* one = std::get_if<std::string>(&found->value)) values.push_back({.name = *one});
  if (const auto* several = std::get_if<std::vector<std::string>>(&found->value)) {
    for (const std::string& each : *several) values.push_back({.name = each});
  }
  return values;
}

GraphPtr body_of(const SourceNode& gradient, const SourceGraph& graph) {
  SourceGraph body{named_by(gradient, "xs"), named_by(gradient, "y"), {}, graph.nodes};
  for (const TensorInfo& fixed : named_by(gradient, "zs")) body.inputs.push_back(fixed);
  const auto is_input = [&](const std::string& name) {
    return std::ranges::count(body.inputs, name, &TensorInfo::name) != 0;
  };
  std::erase_if(body.nodes, [&](const NodePtr& node) {
    return is_gradient(*node) || std::ranges::any_of(node->outputs, is_input);
  });
  body.nodes = needed_nodes(body);
  return std::make_shared<SourceGraph>(std::move(body));
}

}  // namespace

bool is_gradient_body(const SourceNode& node, const Attribute& attribute) {
  return is_gradient(node) && attribute.name == "body";
}

void attach_gradient_bodies(SourceGraph& graph) {
  for (NodePtr& node : graph.nodes) {
    if (!is_gradient(*node)) continue;
    SourceNode with_body = *node;
    with_body.attributes.push_back({"body", body_of(*node, graph)});
    node = std::make_shared<SourceNode>(std::move(with_body));
  }
}

}  // namespace runnel::onnx

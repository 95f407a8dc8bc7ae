#include "tflite/writer.h"

#include <algorithm>

#include "graph/evaluate.h"
#include "onnx/lower.h"

namespace runnel::tflite {
namespace {

std::vector<std::string> names_of(const Exprs& values) {
  std::vector<std::string> names;
  for (const Expr& value : values) names.push_back(value.name);
  return names;
}

std::vector<TensorInfo> declarations_of(const Exprs& values) {
  std::vector<TensorInfo> infos;
  for (const Expr& value : values) infos.push_back({.name = value.name});
  return infos;
}

}  // namespace

std::string Names::claim(const std::string& wanted) {
  std::string name = wanted;
  while (!last_numbers_.try_emplace(name).second) name = fmt::format("{}_{}", wanted, ++last_numbers_[wanted]);
  return name;
}

Writer::Writer() : model_{.ir_version = 13, .opsets = {{"", 26}, {"ai.onnx.ml", 5}, {"runnel", 1}}} {}

onnx::SourceModel Writer::finish() {
  model_.graph.nodes = std::move(graphs_[0].nodes);
  return std::move(model_);
}

Exprs Writer::declare_several(size_t count) {
  Exprs values(count);
  std::ranges::generate(values, [&] { return declare(); });
  return values;
}

void Writer::add(std::string_view type, const Exprs& inputs, Attributes attributes, const Exprs& outputs) {
  const size_t dot = type.rfind('.');
  std::vector<onnx::NodePtr>& nodes = graphs_.back().nodes;
  nodes.push_back(std::make_shared<onnx::SourceNode>(
      onnx::SourceNode{.name = origin_,
                       .domain = std::string(dot != std::string_view::npos ? type.substr(0, dot) : ""),
                       .op_type = std::string(type.substr(dot + 1)),
                       .inputs = names_of(inputs),
                       .outputs = names_of(outputs),
                       .attributes = std::move(attributes),
                       .position = static_cast<int>(nodes.size())}));
}

Expr Writer::constant(const Tensor& tensor) {
  Expr value = declare();
  add("Constant", {}, {{"value", std::make_shared<StoredTensor>(tensor)}}, {value});
  return value;
}

std::vector<Tensor> Writer::evaluate(const Exprs& values, std::string_view what) const {
  onnx::SourceModel part = model_;
  part.graph.outputs = declarations_of(values);
  for (const onnx::SourceGraph& graph : graphs_) {
    part.graph.nodes.insert(part.graph.nodes.end(), graph.nodes.begin(), graph.nodes.end());
  }

  // The inputs of open subgraphs are not defined yet.
  const onnx::SourceNode whole{.attributes = {{"graph", std::make_shared<const onnx::SourceGraph>(part.graph)}}};
  for (const std::string& name : onnx::captured_names(whole)) part.graph.inputs.push_back({.name = name});

  const std::shared_ptr<const Graph> graph = onnx::lower(part);
  std::vector<Tensor> tensors;
  for (const Wire& output : graph->outputs()) {
    if (!output.is_constant()) fail(ErrorCode::kUnsupported, "{} must be constant", what);
    tensors.push_back(evaluate_constant(output));
  }
  return tensors;
}

onnx::GraphPtr close_graph(onnx::SourceGraph graph, const Exprs& inputs, const Exprs& outputs) {
  graph.inputs = declarations_of(inputs);
  graph.outputs = declarations_of(outputs);
  return std::make_shared<const onnx::SourceGraph>(std::move(graph));
}

onnx::GraphPtr close_loop_body(onnx::SourceGraph graph, const Exprs& inputs, const Exprs& outputs) {
  onnx::SourceGraph body = *close_graph(std::move(graph), inputs, outputs);
  // ONNX Runtime needs these types, should the model be saved.
  body.inputs[0].dtype = DType::kInt64;
  body.inputs[1].dtype = DType::kBool;
  body.inputs[0].shape = body.inputs[1].shape = std::vector<AxisInfo>();
  return std::make_shared<const onnx::SourceGraph>(std::move(body));
}

}  // namespace runnel::tflite

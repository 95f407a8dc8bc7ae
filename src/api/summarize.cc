#include "api/read.h"
#include "api/tvm_model.h"
#include "graph/infer.h"
#include "onnx/lower.h"
#include "runnel/model.hpp"
#include "tflite/translate.h"

namespace runnel {
namespace {

std::string describe_format(const ModelFile& file, const onnx::SourceModel& model) {
  const auto describe = [](const auto& opset) {
    return fmt::format(", {} {}", opset.first.empty() ? "opset" : opset.first, opset.second);
  };
  const std::string onnx = fmt::format("ONNX (IR {}{})", model.ir_version, join(model.opsets, "", describe));
  return is_compiled_file(file.bytes) ? fmt::format("Runnel (version {}), from {}", kCompiledFileVersion, onnx) : onnx;
}

/// Without the variables.
std::vector<TensorInfo> shown(std::vector<TensorInfo> infos, const onnx::SourceModel& model) {
  infos.resize(infos.size() - model.variables.size());
  for (TensorInfo& info : infos) info = onnx::as_shown(info);
  return infos;
}

/// With each free size taken as 1. None if the model cannot take that, or if its work depends on data.
std::optional<double> count_work(const Graph& graph) {
  std::vector<Type> inputs;
  for (const Wire& input : graph.inputs()) {
    for (Dim& size : inputs.emplace_back(input.type()).shape) size = size.is_constant() ? size : 1;
  }
  std::vector<Type> edges;
  try {
    edges = infer_edges(graph, inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
  double flops = 0;
  for (const Node* node : graph.nodes()) {
    if (node->op.traits().self_sizing) return std::nullopt;
    if (!node->is_constant) flops += count_flops(*node, edges);
  }
  return flops;
}

/// The work is that of the first signature.
ModelSummary summarize_tflite(const ModelFile& file) {
  ModelSummary summary = tflite::summarize_as_stored(file.bytes, file.name());
  std::vector<std::string> signatures = summary.signatures;
  if (signatures.empty()) signatures.emplace_back();
  for (const std::string& signature : signatures) {
    try {
      const std::shared_ptr<const Graph> graph = onnx::lower(read_entry_point(file, signature).source);
      if (signature == signatures[0]) summary.flops = count_work(*graph);
    } catch (const Error& error) {
      const std::string place = signatures.size() > 1 ? fmt::format("signature \"{}\": ", signature) : "";
      summary.obstacles.push_back(place + error.what());
    }
  }
  return summary;
}

}  // namespace

ModelSummary summarize(const std::filesystem::path& path) {
  if (const auto artifact = find_artifact(path)) return summarize_artifact(*artifact);
  const ModelFile file = ModelFile::open(path);
  if (tflite::is_tflite(file.bytes)) return summarize_tflite(file);
  const std::vector<std::string> signatures = signatures_of(file);
  const onnx::SourceModel model = read_entry_point(file, signatures.empty() ? "" : signatures[0]).source;
  ModelSummary summary{.format = describe_format(file, model),
                       .producer = model.producer,
                       .inputs = shown(model.graph.inputs, model),
                       .outputs = shown(model.graph.outputs, model),
                       .metadata = model.metadata,
                       .signatures = signatures};
  onnx::for_each_graph(model.graph, [&](const onnx::SourceGraph& graph) {
    for (const onnx::NodePtr& node : graph.nodes) ++summary.operators[qualified_type(*node)];
  });
  onnx::for_each_tensor(model.graph, [&](const StoredTensor& tensor) {
    summary.weight_count += tensor.shape().count();
    summary.weight_bytes += StoredTensor::packed_size(tensor.dtype(), tensor.shape());
  });
  try {
    summary.obstacles = onnx::unknown_operators(model);
    if (summary.obstacles.empty()) summary.flops = count_work(*onnx::lower(model));
  } catch (const Error& error) {
    summary.obstacles.emplace_back(error.what());
  }
  return summary;
}

}  // namespace runnel

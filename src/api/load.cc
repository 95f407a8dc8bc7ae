#include "api/load.h"

#include <algorithm>
#include <new>

#include "api/devices.h"
#include "api/read.h"
#include "base/cpu_limits.h"
#include "onnx/lower.h"
#include "runtime/loaded_model.h"

namespace runnel {
namespace {

bool defines(const onnx::SourceGraph& graph, const std::string& name) {
  const auto makes_it = [&](const onnx::NodePtr& node) { return std::ranges::count(node->outputs, name) != 0; };
  return !name.empty() && (std::ranges::any_of(graph.nodes, makes_it) || graph.initializers.contains(name) ||
                           std::ranges::count(graph.inputs, name, &TensorInfo::name) != 0);
}

TensorInfo output_named(const onnx::SourceGraph& graph, const std::string& name) {
  const auto shown = std::ranges::find(graph.outputs, name, &TensorInfo::alias);
  if (!name.empty() && shown != graph.outputs.end()) return *shown;
  require(defines(graph, name), "the model has no value named \"{}\" to give as an output", name);
  const auto declared = std::ranges::find(graph.outputs, name, &TensorInfo::name);
  TensorInfo info = declared != graph.outputs.end() ? *declared : TensorInfo{.name = name};
  info.alias.clear();
  return info;
}

void choose_outputs(onnx::SourceModel& model, const std::vector<std::string>& names) {
  std::vector<TensorInfo>& outputs = model.graph.outputs;
  std::vector<TensorInfo> chosen;
  for (const std::string& name : names) chosen.push_back(output_named(model.graph, name));
  chosen.insert(chosen.end(), outputs.end() - std::ssize(model.variables), outputs.end());
  outputs = chosen;
}

/// Declared outputs are only hints, and often stale: what inference found goes before them.
TensorInfo describe_output(TensorInfo info, const Type& type) {
  if (!type.is_tensor()) return info;
  const bool has_usable_names = info.shape && std::ssize(*info.shape) == type.rank();
  std::vector<AxisInfo> shape;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Dim& size = type.dim(axis);
    if (size.is_constant()) {
      shape.push_back({.size = size.value()});
    } else {
      shape.push_back({.name = has_usable_names ? (*info.shape)[axis].name : ""});
    }
  }
  return {
      .name = info.name, .dtype = type.dtype, .shape = shape, .quantization = info.quantization, .alias = info.alias};
}

Signature signature_of(const onnx::SourceModel& model, const Graph& graph) {
  const onnx::SourceGraph& source = model.graph;
  Signature signature;
  for (const TensorInfo& input : source.inputs) {
    const bool is_variable = signature.inputs.size() + model.variables.size() == source.inputs.size();
    (is_variable ? signature.variables : signature.inputs).push_back(onnx::as_shown(input));
  }
  for (size_t i = 0; i + model.variables.size() < source.outputs.size(); ++i) {
    signature.outputs.push_back(describe_output(onnx::as_shown(source.outputs[i]), graph.outputs()[i].type()));
  }
  for (const onnx::TensorPtr& initial : model.variables)
    signature.initial_values.emplace_back(initial->tensor().clone());
  for (const auto& [name, tensor] : source.initializers) signature.weight_names.insert(name);
  return signature;
}

}  // namespace

Model compile_model(onnx::SourceModel source, const LoadOptions& options) {
  require(options.threads >= 0 && options.threads <= kMaxThreads, "threads must be from 0 to {}, not {}", kMaxThreads,
          options.threads);
  if (!options.outputs.empty()) choose_outputs(source, options.outputs);

  const auto model = std::make_shared<LoadedModel>();
  model->metadata = source.metadata;
  model->signatures = source.signatures;
  model->threads = options.threads != 0 ? options.threads : default_thread_count().count;
  model->device = open_device(options, model->threads);
  model->budget = std::make_shared<MemoryBudget>(options.memory_limit);
  try {
    const BudgetScope budget(&model->budget);
    const std::shared_ptr<const Graph> graph = onnx::lower(source);
    model->signature = signature_of(source, *graph);
    model->executable = model->device->compile(graph);
  } catch (const Error& error) {
    // With no input in play, an operator that objects to its operands shows a fault in the model.
    throw Error(error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kInvalidModel : error.code(), error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kOutOfMemory, "loading the model ran out of memory");
  }
  model->budget->release_spares();
  return Model(model);
}

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  return compile_model(read_source(path), options);
}

Model load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return compile_model(read_source(bytes), options);
}

}  // namespace runnel

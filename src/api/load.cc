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

void choose_outputs(onnx::SourceGraph& graph, const std::vector<std::string>& names) {
  std::vector<TensorInfo> chosen;
  for (const std::string& name : names) {
    require(defines(graph, name), "the model has no value named \"{}\" to give as an output", name);
    const auto declared = std::ranges::find(graph.outputs, name, &TensorInfo::name);
    chosen.push_back(declared != graph.outputs.end() ? *declared : TensorInfo{.name = name});
  }
  graph.outputs = chosen;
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
  return {.name = info.name, .dtype = type.dtype, .shape = shape};
}

Signature signature_of(const onnx::SourceGraph& source, const Graph& graph) {
  Signature signature{source.inputs, {}, {}};
  for (size_t i = 0; i < source.outputs.size(); ++i) {
    signature.outputs.push_back(describe_output(source.outputs[i], graph.outputs()[i].type()));
  }
  for (const auto& [name, tensor] : source.initializers) signature.weight_names.insert(name);
  return signature;
}

}  // namespace

Model compile_model(onnx::SourceModel source, const LoadOptions& options) {
  require(options.threads >= 0 && options.threads <= kMaxThreads, "threads must be from 0 to {}, not {}", kMaxThreads,
          options.threads);
  if (!options.outputs.empty()) choose_outputs(source.graph, options.outputs);

  const auto model = std::make_shared<LoadedModel>();
  model->metadata = source.metadata;
  model->threads = options.threads != 0 ? options.threads : default_thread_count().count;
  model->device = open_device(options, model->threads);
  model->budget = std::make_shared<MemoryBudget>(options.memory_limit);
  try {
    const BudgetScope budget(&model->budget);
    const std::shared_ptr<const Graph> graph = onnx::lower(source);
    model->signature = signature_of(source.graph, *graph);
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

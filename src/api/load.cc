#include "api/load.h"

#include <algorithm>
#include <new>

#include "api/devices.h"
#include "api/packed_weights.h"
#include "api/tvm_model.h"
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
  for (const onnx::TensorPtr& initial : model.variables) {
    signature.initial_values.emplace_back(initial->tensor().clone());
  }
  for (const auto& [name, tensor] : source.initializers) signature.weight_names.insert(name);
  return signature;
}

void for_each_weight(const onnx::SourceModel& source, FunctionRef<void(StoredTensor&)> visit) {
  onnx::for_each_tensor(source.graph, visit);
  for (const onnx::TensorPtr& variable : source.variables) visit(*variable);
}

void watch_lasting_files(const EntryPoint& entry_point, LoadedModel& model) {
  for_each_weight(*model.source, [&](const StoredTensor& tensor) { model.watch(tensor.storage()); });
  for (const PackedWeights& packed : entry_point.packed) {
    for (const auto& [key, constant] : packed.constants) model.watch(constant.bytes);
  }
}

/// A model keeps its source, to be saved or built upon. Large weights stay where they lie, if that place has an owner:
/// in a file they take no memory.
void keep_weights(const onnx::SourceModel& source) {
  size_t total = 0;
  for_each_weight(source, [&](const StoredTensor& tensor) { total += tensor.storage().size(); });
  for_each_weight(source, [&](StoredTensor& tensor) {
    if (total <= kSmallModel || !tensor.storage().owner()) tensor.detach();
  });
}

/// Likewise for a whole file.
ModelFile kept(ModelFile file) {
  if (file.bytes.size() > kSmallModel && file.bytes.owner()) return file;
  const Tensor copy = Tensor::wrap(DType::kUint8, file.bytes.data(), {std::ssize(file.bytes)}).clone();
  file.bytes = Bytes({copy.data(), copy.byte_size()}, copy.owner());
  return file;
}

/// Reading counts against the memory limit too, since a few bytes may stand for a large sparse or zeroed tensor.
EntryPoint read_within_budget(FunctionRef<EntryPoint()> read, const LoadedModel& model) try {
  const BudgetScope budget(&model.budget);
  return read();
} catch (const std::bad_alloc&) {
  fail(ErrorCode::kOutOfMemory, "reading the model ran out of memory");
}

std::shared_ptr<LoadedModel> compile_entry_point(FunctionRef<EntryPoint()> read, const LoadOptions& options,
                                                 const DeviceSwap& swap = {}) {
  std::shared_ptr<LoadedModel> model = start_model(options);
  EntryPoint entry_point = read_within_budget(read, *model);
  if (!options.outputs.empty()) choose_outputs(entry_point.source, options.outputs);
  model->source = std::make_shared<onnx::SourceModel>(std::move(entry_point.source));
  const onnx::SourceModel& source = *model->source;
  model->metadata = source.metadata;
  model->signatures = source.signatures;
  if (swap) model->device = swap(model->device, model->threads);
  try {
    const BudgetScope budget(&model->budget);
    compile_with_weights(entry_point.packed, *model, [&] {
      std::shared_ptr<const Graph> graph = onnx::lower(source);
      model->signature = signature_of(source, *graph);
      model->executable = model->device->compile(std::move(graph));
    });
  } catch (const Error& error) {
    // With no input in play, an operator that objects to its operands shows a fault in the model.
    throw Error(error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kInvalidModel : error.code(), error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kOutOfMemory, "loading the model ran out of memory");
  }
  model->budget->release_spares();
  watch_lasting_files(entry_point, *model);
  return model;
}

}  // namespace

std::shared_ptr<LoadedModel> start_model(const LoadOptions& options) {
  require(options.threads >= 0 && options.threads <= kMaxThreads, "threads must be from 0 to {}, not {}", kMaxThreads,
          options.threads);
  auto model = std::make_shared<LoadedModel>();
  model->loaded_with = options;
  model->threads = options.threads != 0 ? options.threads : default_thread_count().count;
  model->device = open_device(options, model->threads);
  model->budget = std::make_shared<MemoryBudget>(options.memory_limit);
  return model;
}

Model compile_model(onnx::SourceModel source, const LoadOptions& options) {
  return Model(compile_entry_point([&] { return EntryPoint{std::move(source)}; }, options));
}

std::shared_ptr<LoadedModel> load_file(const ModelFile& file, const LoadOptions& options, const DeviceSwap& swap) {
  const auto read = [&] { return read_entry_point(file, options.signature); };
  std::shared_ptr<LoadedModel> model = compile_entry_point(read, options, swap);
  if (!is_compiled_file(file.bytes) || model->files.empty()) keep_weights(*model->source);
  if (model->signatures.size() > 1) {
    model->read_signature = [whole = kept(file)](const std::string& signature) {
      whole.bytes.check();
      return read_entry_point(whole, signature).source;
    };
  }
  if (model->files.empty()) file.bytes.release_pages();
  return model;
}

Model load(const ModelFile& file, const LoadOptions& options, const DeviceSwap& swap) {
  return Model(load_file(file, options, swap));
}

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::optional<tvm::ArtifactFiles> artifact = find_artifact(path);
  return Model(artifact ? load_artifact(*artifact, options) : load_file(ModelFile::open(path), options));
}

Model load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load(ModelFile{Bytes(bytes)}, options);
}

const onnx::SourceModel& source_of(const Model& model) {
  const std::shared_ptr<const onnx::SourceModel>& source = LoadedModel::of(model).source;
  if (!source) fail(ErrorCode::kUnsupported, "a TVM artifact is native code, so it cannot be saved or built upon");
  return *source;
}

}  // namespace runnel

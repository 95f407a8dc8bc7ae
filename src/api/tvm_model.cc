#include "api/tvm_model.h"

#include <algorithm>

#include "api/load.h"
#include "api/model_folder.h"
#include "runtime/loaded_model.h"
#include "tvm/program.h"

namespace runnel {
namespace {

/// Inner tensors cannot be had: others take over their memory.
std::vector<TensorInfo> choose_outputs(tvm::Artifact& artifact, const std::vector<std::string>& names) {
  const Signature all{{}, artifact.outputs(), {}};
  if (names.empty()) return all.outputs;
  const std::vector<int> entries = std::exchange(artifact.graph.outputs, {});
  std::vector<TensorInfo> chosen;
  for (const std::string& name : names) {
    const int index = all.output_index(name);
    chosen.push_back(all.outputs[index]);
    artifact.graph.outputs.push_back(entries[index]);
  }
  return chosen;
}

/// As in "nn_conv2d_add" for "tvmgen_default_fused_nn_conv2d_add_3".
std::string operators_in(std::string function) {
  constexpr std::string_view kFused = "fused_";
  if (const size_t start = function.find(kFused); start != std::string::npos) function.erase(0, start + kFused.size());
  const size_t end = function.find_last_not_of("0123456789");
  return end != std::string::npos && function[end] == '_' ? function.substr(0, end) : function;
}

}  // namespace

std::optional<tvm::ArtifactFiles> find_artifact(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_directory(path, absent)) return std::nullopt;
  const ModelFolder folder({path});
  return folder.holds_artifact() ? std::optional(folder.artifact()) : std::nullopt;
}

std::shared_ptr<LoadedModel> load_artifact(const tvm::ArtifactFiles& files, const LoadOptions& options,
                                           const tvm::Allocator& allocator) {
  require(options.trust_native_code,
          "the model is a TVM artifact, whose library would run as part of this process; if you trust its source, load "
          "it with trust_native_code");
  tvm::Artifact artifact(files);
  if (const std::vector<std::string> obstacles = artifact.obstacles(); !obstacles.empty()) {
    fail(ErrorCode::kUnsupported, "the TVM artifact cannot run:\n  {}", join(obstacles, "\n  "));
  }
  if (options.device != "cpu") {
    fail(ErrorCode::kDevice, "the TVM artifact was compiled for the CPU, so it cannot run on \"{}\"", options.device);
  }
  require(options.signature.empty(), "a TVM artifact has no signatures");

  std::shared_ptr<LoadedModel> model = start_model(options);
  const BudgetScope budget(&model->budget);
  model->signature.outputs = choose_outputs(artifact, options.outputs);
  const auto program = std::make_shared<const tvm::Program>(artifact, allocator);
  for (const auto& [name, entry] : program->inputs) model->signature.inputs.push_back(artifact.describe(name, entry));
  for (const tvm::Parameter& weight : artifact.weights) model->signature.weight_names.insert(weight.name);
  model->executable = program;
  return model;
}

ModelSummary summarize_artifact(const tvm::ArtifactFiles& files) {
  const tvm::Artifact artifact(files);
  ModelSummary summary{
      .format = "TVM graph artifact (native code)", .outputs = artifact.outputs(), .obstacles = artifact.obstacles()};
  for (const auto& [name, entry] : artifact.inputs) summary.inputs.push_back(artifact.describe(name, entry));
  for (const tvm::Call& call : artifact.graph.calls) ++summary.operators[operators_in(call.function)];
  for (const auto& [name, tensor] : artifact.weights) {
    summary.weight_count += tensor.shape().count();
    summary.weight_bytes += StoredTensor::packed_size(tensor.dtype(), tensor.shape());
  }
  return summary;
}

}  // namespace runnel

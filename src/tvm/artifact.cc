#include "tvm/artifact.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "tvm/json.h"
#include "tvm/library.h"
#include "tvm/serialized.h"

namespace runnel::tvm {
namespace {

/// DLR lists weights as TVM's hash table happens to hold them, and programs have come to expect that. The table keeps
/// up to four in the order given, and more by the high bits of libstdc++'s hash times the golden ratio.
void order_as_dlr_does(std::vector<Parameter>& weights) {
  constexpr size_t kSmallTable = 4;
  constexpr uint64_t kGoldenRatio = 11400714819323198485U;
  if (weights.size() <= kSmallTable) return;
  std::ranges::sort(weights, {},
                    [](const Parameter& each) { return std::hash<std::string>()(each.name) * kGoldenRatio; });
}

}  // namespace

Artifact::Artifact(const ArtifactFiles& files)
    : graph(parse_graph(files.graph.text())), library(files.library), metadata(files.metadata) {
  std::unordered_map<std::string, int> unfilled;
  for (const auto& [name, entry] : graph.arguments) {
    if (!unfilled.emplace(name, entry).second) {
      fail(ErrorCode::kInvalidModel, "the graph has two arguments named \"{}\"", name);
    }
  }
  for (Parameter& parameter : read_parameters(files.parameters)) {
    const auto argument = unfilled.extract(parameter.name);
    if (!argument) continue;
    const Entry& entry = graph.entries[argument.mapped()];
    const StoredTensor& given = parameter.tensor;
    if (given.dtype() != entry.dtype || given.shape().count() != entry.shape.count()) {
      fail(ErrorCode::kInvalidModel, "the weight \"{}\" is {}{}, but the graph takes {}{}", parameter.name,
           given.dtype(), given.shape(), entry.dtype, entry.shape);
    }
    weights.push_back(std::move(parameter));
  }
  order_as_dlr_does(weights);
  std::ranges::copy_if(graph.arguments, std::back_inserter(inputs),
                       [&](const NamedEntry& argument) { return unfilled.contains(argument.name); });
}

TensorInfo Artifact::describe(const std::string& name, int entry) const {
  std::vector<AxisInfo> shape;
  for (const int64_t size : graph.entries[entry].shape) shape.push_back({.size = size});
  return {.name = name, .dtype = graph.entries[entry].dtype, .shape = shape};
}

std::vector<TensorInfo> Artifact::outputs() const {
  std::vector<TensorInfo> infos;
  for (const int entry : graph.outputs) {
    const size_t index = infos.size();
    const bool is_named = metadata && index < metadata->output_names.size() && !metadata->output_names[index].empty();
    infos.push_back(describe(is_named ? metadata->output_names[index] : fmt::format("output{}", index), entry));
  }
  return infos;
}

std::vector<std::string> Artifact::obstacles() const {
  constexpr std::string_view kAdvice =
      "Runnel runs TVM artifacts on the CPU only; give it the ONNX or TFLite model instead";
  std::vector<std::string> found;
  if (metadata && !metadata->device.empty() && metadata->device != "cpu") {
    found.push_back(fmt::format("it was compiled for a GPU or accelerator (\"{}\"). {}", metadata->device, kAdvice));
  } else if (!graph.is_for_cpu) {
    found.push_back(fmt::format("part of it was compiled for a GPU or accelerator. {}", kAdvice));
  }
  if (metadata && metadata->transforms_data) {
    found.emplace_back("its metadata asks for a DataTransform, which Runnel lacks");
  }
  if (std::optional<std::string> fault = fault_of_library(library)) found.push_back(*std::move(fault));
  return found;
}

}  // namespace runnel::tvm

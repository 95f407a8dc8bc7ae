#include "dlr/open.h"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <map>

#include "api/load.h"
#include "api/model_folder.h"
#include "api/tvm_model.h"
#include "base/error.h"
#include "tvm/json.h"

namespace runnel::dlr {
namespace {

namespace fs = std::filesystem;

/// A name with a colon in it is taken whole if there is such a file.
std::vector<fs::path> split_paths(std::string_view list) {
  std::error_code absent;
  if (fs::exists(list, absent)) return {list};
  std::vector<fs::path> paths;
  while (!list.empty()) {
    const std::string_view path = list.substr(0, list.find(':'));
    if (!path.empty()) paths.emplace_back(path);
    list.remove_prefix(std::min(list.size(), path.size() + 1));
  }
  require(!paths.empty(), "the model's path is empty");
  return paths;
}

int device_type_named(const std::string& name) {
  static const std::map<std::string, int> kTypes = {{"cpu", kDLCPU}, {"gpu", kDLCUDA}, {"opencl", kDLOpenCL}};
  return kTypes.contains(name) ? kTypes.at(name) : kDLExtDev;
}

/// 0 for Runnel's own default.
int threads_from_environment() {
  const char* text = std::getenv("TVM_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  int threads = 0;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), threads);
  return std::max(threads, 0);
}

LoadOptions options_for(const Placement& placement) {
  const auto [type, id] = std::pair(placement.device_type, placement.device_id);
  if (type != kDLCPU && type != kDLCUDA) {
    fail(ErrorCode::kDevice, "the device type {}{} is unsupported; 1 is the CPU, and 2 is CUDA", type,
         type == kDLOpenCL ? " (OpenCL)" : "");
  }
  return {.device = type == kDLCPU ? "cpu" : fmt::format("cuda:{}", id),
          .threads = threads_from_environment(),
          .trust_native_code = true};
}

Stage open_artifact(const tvm::ArtifactFiles& files, const Placement& placement) {
  return {load_artifact(files, options_for(placement), placement.allocator), files.metadata, placement.allocator};
}

Bytes content_of(const DLRModelElem& element) {
  if (element.path != nullptr) return Bytes::map_file(element.path);
  const bool is_text = element.type != TVM_PARAMS;
  require(element.data != nullptr && (is_text || element.data_size > 0), "a model element has no path and no data");
  const size_t size = is_text ? std::strlen(static_cast<const char*>(element.data)) : element.data_size;
  return Bytes({static_cast<const std::byte*>(element.data), size});
}

}  // namespace

Stage open_paths(std::string_view model_path, const Placement& placement) {
  const ModelFolder folder(split_paths(model_path));
  if (folder.holds_artifact()) return open_artifact(folder.artifact(), placement);
  const std::shared_ptr<LoadedModel> model = load_file(ModelFile::open(folder.model_file()), options_for(placement));
  return {model, folder.metadata(), placement.allocator};
}

Stage open_elements(std::span<const DLRModelElem> elements, const Placement& placement) {
  std::map<int, const DLRModelElem*> by_type;
  for (const DLRModelElem& element : elements) {
    switch (element.type) {
      case RELAY_EXEC: refuse_foreign_model("a Relay VM executable");
      case HEXAGON_LIB: refuse_foreign_model("a Hexagon library");
      case TF2_SAVED_MODEL: refuse_foreign_model("a TensorFlow SavedModel");
      default: require(by_type.emplace(element.type, &element).second, "two model elements are of one type");
    }
  }
  const auto needed = [&](DLRModelElemType type, std::string_view name) -> const DLRModelElem& {
    require(by_type.contains(type), "the model element {} is missing", name);
    return *by_type[type];
  };
  const char* library = needed(TVM_LIB, "TVM_LIB").path;
  require(library != nullptr, "the model element TVM_LIB must be a path: a library cannot be opened from memory");
  tvm::ArtifactFiles files{content_of(needed(TVM_GRAPH, "TVM_GRAPH")), content_of(needed(TVM_PARAMS, "TVM_PARAMS")),
                           library};
  if (by_type.contains(NEO_METADATA)) files.metadata = tvm::parse_metadata(content_of(*by_type[NEO_METADATA]).text());
  return open_artifact(files, placement);
}

int required_device_type(std::string_view model_path) {
  const std::optional<tvm::NeoMetadata> metadata = ModelFolder(split_paths(model_path)).metadata();
  require(metadata && !metadata->device.empty(), "\"{}\" has no metadata that names a device", model_path);
  return device_type_named(metadata->device);
}

}  // namespace runnel::dlr

#include "api/model_folder.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "tvm/json.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

/// What SageMaker puts beside a model.
constexpr auto kNotPartOfModel =
    std::to_array<std::string_view>({"libdlr.so", "model-shapes.json", "hyperparams.json", "version.json"});

struct ForeignKind {
  std::string_view ending;
  std::string_view kind;
};

/// The first to match names the model.
constexpr auto kForeignKinds = std::to_array<ForeignKind>({
    {".ro", "a Relay VM executable"},
    {".tensorrt", "a TensorRT engine for a GPU"},
    {".pb", "a TensorFlow model"},
    {".pbtxt", "a TensorFlow model"},
    {"_hexagon_model.so", "a Hexagon library"},
    {".dll", "a library for Windows"},
    {".dylib", "a library for macOS"},
});

constexpr auto kArchives = std::to_array<std::string_view>({".tar.gz", ".tgz", ".tar", ".zip"});

bool ends_with(const fs::path& file, std::string_view ending) {
  std::string name = file.filename().string();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name.ends_with(ending);
}

bool has_any(const std::vector<fs::path>& files, std::string_view ending) {
  return std::ranges::any_of(files, [&](const fs::path& file) { return ends_with(file, ending); });
}

std::string quoted(const fs::path& path) { return fmt::format("\"{}\"", path.string()); }

}  // namespace

void refuse_foreign_model(std::string_view kind) {
  fail(ErrorCode::kUnsupported, "the model is {}, which Runnel cannot run; give it the model as ONNX or TFLite instead",
       kind);
}

ModelFolder::ModelFolder(const std::vector<fs::path>& paths) : name_(join(paths, ", ", quoted)) {
  for (const fs::path& path : paths) {
    std::error_code error;
    if (fs::is_regular_file(path, error)) {
      files_.push_back(path);
      continue;
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
      const std::string name = entry.path().filename().string();
      if (!name.starts_with('.') && std::ranges::count(kNotPartOfModel, name) == 0) files_.push_back(entry.path());
    }
    if (error) fail(ErrorCode::kFile, "cannot read {}: {}", quoted(path), error.message());
  }
  std::ranges::sort(files_);
  files_.erase(std::unique(files_.begin(), files_.end()), files_.end());
}

std::optional<fs::path> ModelFolder::find(std::string_view role, Endings endings) const {
  std::vector<fs::path> found;
  for (const std::string_view ending : endings) {
    std::ranges::copy_if(files_, std::back_inserter(found),
                         [&](const fs::path& file) { return ends_with(file, ending); });
  }
  require(found.size() <= 1, "there are several files that could be the {}: {}; keep one", role,
          join(found, ", ", quoted));
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

fs::path ModelFolder::require_file(std::string_view role, Endings endings) const {
  if (std::optional<fs::path> found = find(role, endings)) return *found;
  refuse_foreign_files();
  fail(ErrorCode::kFile, "{} holds no {} ({})", name_, role, join(endings));
}

void ModelFolder::refuse_foreign_files() const {
  for (const auto& [ending, kind] : kForeignKinds) {
    if (has_any(files_, ending)) refuse_foreign_model(kind);
  }
  for (const std::string_view ending : kArchives) {
    if (has_any(files_, ending)) {
      fail(ErrorCode::kUnsupported, "the model in {} is a {} archive; unpack it first", name_, ending);
    }
  }
}

bool ModelFolder::holds_artifact() const { return has_any(files_, ".params") || has_any(files_, ".ro"); }

tvm::ArtifactFiles ModelFolder::artifact() const {
  return {.graph = Bytes::map_file(require_file("TVM graph", {".json"})),
          .parameters = Bytes::map_file(require_file("TVM parameters", {".params"})),
          .library = require_file("compiled library", {".so"}),
          .metadata = metadata()};
}

fs::path ModelFolder::model_file() const {
  if (std::optional<fs::path> found = find("model", {".onnx", ".tflite", ".runnel"})) return *found;
  refuse_foreign_files();
  if (has_any(files_, ".so") && !has_any(files_, ".json")) refuse_foreign_model("a lone library, as Treelite makes");
  fail(ErrorCode::kFile, "{} holds no model: no .onnx, .tflite or .runnel file, and no TVM .params", name_);
}

std::optional<tvm::NeoMetadata> ModelFolder::metadata() const {
  const std::optional<fs::path> file = find("metadata", {".meta"});
  return file ? tvm::parse_metadata(Bytes::map_file(*file).text()) : std::nullopt;
}

}  // namespace runnel

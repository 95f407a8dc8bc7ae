#include "api/save.h"

#include <algorithm>

#include "api/load.h"
#include "api/packed_weights.h"
#include "base/atomic_file.h"
#include "runtime/loaded_model.h"

namespace runnel {

namespace {

void write_models(std::span<const Model> models, bool with_packed_weights, ByteSink sink) {
  std::vector<std::string> signatures = source_of(models[0]).signatures;
  if (signatures.empty()) signatures.emplace_back();
  std::vector<EntryPoint> entry_points;
  for (const std::string& signature : signatures) {
    const auto runs_it = [&](const Model& model) {
      return signatures.size() == 1 || LoadedModel::of(model).loaded_with.signature == signature;
    };
    const auto found = std::ranges::find_if(models, runs_it);
    if (found == models.end()) {
      entry_points.push_back({LoadedModel::of(models[0]).read_signature(signature), signature});
      continue;
    }
    const LoadedModel& model = LoadedModel::of(*found);
    model.check_files();
    entry_points.push_back({*model.source, signature});
    if (with_packed_weights) entry_points.back().packed = packed_weights_of(model);
  }
  write_compiled_file(entry_points, sink);
}

}  // namespace

void save_together(std::span<const Model> models, const std::filesystem::path& path) {
  require(path.extension() != ".onnx" && path.extension() != ".tflite",
          "\"{}\" would hold a .runnel file, which other tools cannot read; give it that ending", path.string());
  AtomicFile file(path);
  write_models(models, /*with_packed_weights=*/true,
               [&](std::span<const std::byte> bytes, AtomicFile::Reading reading) { file.append(bytes, reading); });
  file.commit();
}

void Model::save(const std::filesystem::path& path) const { save_together(std::span(this, 1), path); }

std::string content_of(const Model& model) {
  std::string content;
  write_models(
      std::span(&model, 1), /*with_packed_weights=*/false,
      [&](std::span<const std::byte> bytes, AtomicFile::Reading /*reading*/) { content += Bytes(bytes).text(); });
  return content;
}

}  // namespace runnel

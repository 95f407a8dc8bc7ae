#include "api/save.h"

#include <algorithm>

#include "api/load.h"
#include "base/atomic_file.h"
#include "base/checksum.h"
#include "runtime/loaded_model.h"

namespace runnel {

/// Of the engine's source code and its compiler. The build generates it.
extern const char* const kEngineDigest;

namespace {

/// Empty if the model's device has no packed weights to save.
std::string maker_of(const LoadedModel& model) {
  const std::string variant = model.device->variant();
  if (variant.empty()) return {};
  const auto name = [](const TensorInfo& output) { return fmt::format("{}:{}", output.name.size(), output.name); };
  return fmt::format("runnel {} ({}); {}; {} precision; outputs {:016x}", version(), kEngineDigest, variant,
                     model.loaded_with.precision == Precision::kFast ? "fast" : "full",
                     checksum_of(join(model.source->graph.outputs, "", name)));
}

std::vector<PackedWeights> packed_weights_of(const LoadedModel& model) {
  PackedWeights packed{maker_of(model), {}};
  if (packed.maker.empty()) return {};
  const BudgetScope budget(&model.budget);
  model.executable->derive_weights(model.threads);
  for (const auto& [key, entry] : model.constants->entries()) {
    const Tensor& bytes = entry.bytes;
    packed.constants[key] = {Bytes({bytes.data(), bytes.byte_size()}, bytes.owner()), entry.is_base};
  }
  return {packed};
}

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

/// Threads share the pieces of even one large constant.
void check_in_parallel(const PackedWeights& packed, int threads) {
  constexpr size_t kPiece = 2 << 20;
  std::vector<PackedConstant> pieces;
  for (const auto& [key, constant] : packed.constants) {
    const size_t size = constant.bytes.size();
    for (size_t offset = 0; offset < size; offset += kPiece) {
      pieces.push_back({constant.bytes.part(offset, std::min(kPiece, size - offset)), constant.is_rarely_read});
    }
  }
  parallel_for(std::ssize(pieces), threads, [&](int64_t index, int /*seat*/) {
    pieces[index].bytes.check();
    if (pieces[index].is_rarely_read) pieces[index].bytes.release_pages();
  });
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

ConstantCache::Entries usable_constants(std::span<const PackedWeights> packed, const LoadedModel& model) {
  if (packed.empty()) return {};
  const auto found = std::ranges::find(packed, maker_of(model), &PackedWeights::maker);
  if (found == packed.end() || found->maker.empty()) return {};
  check_in_parallel(*found, model.threads);

  ConstantCache::Entries entries;
  for (const auto& [key, constant] : found->constants) {
    const Bytes& bytes = constant.bytes;
    const Tensor in_place = Tensor::wrap(DType::kUint8, bytes.data(), {std::ssize(bytes)}, {}, bytes.owner());
    const bool stays = bytes.is_lasting() && reinterpret_cast<uintptr_t>(bytes.data()) % kCacheLine == 0;
    if (stays) model.budget->count(bytes.size());
    entries[key] = {stays ? in_place : in_place.clone()};
  }
  return entries;
}

}  // namespace runnel

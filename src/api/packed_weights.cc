#include "api/packed_weights.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "graph/constant_cache.h"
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

const PackedWeights& suitable(std::span<const PackedWeights> saved, const LoadedModel& model) {
  static const PackedWeights kNone;
  if (saved.empty()) return kNone;
  const auto found = std::ranges::find(saved, maker_of(model), &PackedWeights::maker);
  return found != saved.end() && !found->maker.empty() ? *found : kNone;
}

ConstantCache::Entries entries_of(const PackedWeights& packed, MemoryBudget& budget) {
  ConstantCache::Entries entries;
  for (const auto& [key, constant] : packed.constants) {
    const Bytes& bytes = constant.bytes;
    const Tensor in_place = Tensor::wrap(DType::kUint8, bytes.data(), {std::ssize(bytes)}, {}, bytes.owner());
    const bool stays = bytes.is_lasting() && reinterpret_cast<uintptr_t>(bytes.data()) % kCacheLine == 0;
    if (stays) budget.count(bytes.size());
    entries[key] = {stays ? in_place : in_place.clone()};
  }
  return entries;
}

/// So that threads can share even one large constant.
std::vector<PackedConstant> pieces_of(const PackedWeights& packed) {
  constexpr size_t kPiece = 2 << 20;
  std::vector<PackedConstant> pieces;
  for (const auto& [key, constant] : packed.constants) {
    const size_t size = constant.bytes.size();
    for (size_t offset = 0; offset < size; offset += kPiece) {
      pieces.push_back({constant.bytes.part(offset, std::min(kPiece, size - offset)), constant.is_rarely_read});
    }
  }
  // In the order of the file, or checking one piece would bring back the released pages of another.
  std::ranges::sort(pieces, {}, [](const PackedConstant& piece) { return piece.bytes.data(); });
  return pieces;
}

}  // namespace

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

void compile_with_weights(std::span<const PackedWeights> saved, LoadedModel& model, FunctionRef<void()> compile) {
  const PackedWeights& packed = suitable(saved, model);
  model.constants = std::make_shared<ConstantCache>(entries_of(packed, *model.budget));
  const ConstantCache::Scope scope(model.constants);

  // Compiling only passes the weights on, and so need not wait. It stays on the calling thread, which has seat 0.
  bool is_compiled = false;
  const std::vector<PackedConstant> pieces = pieces_of(packed);
  parallel_for(std::ssize(pieces), model.threads, [&](int64_t index, int seat) {
    if (seat == 0 && !std::exchange(is_compiled, true)) compile();
    pieces[index].bytes.check();
    if (pieces[index].is_rarely_read) pieces[index].bytes.release_pages();
  });
  if (!is_compiled) compile();
}

}  // namespace runnel

// One libFuzzer target for each reader. RUNNEL_FUZZ_TARGET chooses among them.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>

#include "api/tvm_model.h"
#include "base/checksum.h"
#include "base/descriptor.h"
#include "base/memory.h"
#include "cli/files.h"
#include "cli/npy.h"
#include "cli/proto_values.h"
#include "fuzz/exercise.h"
#include "tvm/json.h"

namespace runnel::test {
namespace {

using Content = std::span<const std::byte>;

constexpr size_t kMemoryLimit = 4 << 20;

LoadOptions options_for(Content content) {
  const bool is_tuned = checksum_of(content) % 4 != 0;
  return {.device = is_tuned ? "cpu" : "reference", .threads = 1, .memory_limit = kMemoryLimit};
}

/// With RUNNEL_FUZZ_SAVE_TO, each model that loads is also saved in that folder: only this build can make seeds whose
/// packed weights it will use.
void load_and_run(Content content) {
  const uint64_t seed = checksum_of(content);
  const Model model = load(content, options_for(content));
  exercise(model, seed);
  if (const char* folder = std::getenv("RUNNEL_FUZZ_SAVE_TO")) model.save(fmt::format("{}/{:x}", folder, seed));
}

/// Puts the checksums of a .runnel file right, as its author could, so that changes reach the code behind them.
void load_and_run_resealed(Content content) {
  constexpr size_t kWord = sizeof(uint64_t);
  constexpr size_t kFooter = 4 * kWord;  // The index's offset, the body's size, a checksum and a mark.
  if (content.size() < kFooter + kWord || content.size() > kCheckedBlock) return load_and_run(content);
  std::vector<std::byte> file(content.begin(), content.end());
  const uint64_t body_size = file.size() - kFooter - kWord;
  const auto put = [&](size_t word, uint64_t value) { std::memcpy(&file[body_size + word * kWord], &value, kWord); };
  put(0, checksum_of(std::span(file).first(body_size)));
  put(2, body_size);
  put(3, checksum_of(std::span(file).subspan(body_size, 3 * kWord)));
  load_and_run(file);
}

void read_tensor_file(Content content) {
  static const auto kBudget = std::make_shared<MemoryBudget>(kMemoryLimit);
  const BudgetScope budget(&kBudget);
  if (const Bytes bytes(content); cli::is_npy(bytes)) {
    cli::read_npy(bytes).clone();
    return;
  }
  const Descriptor file(memfd_create("values", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/self/fd/{}", *file);
  std::ofstream(path) << Bytes(content).text();
  using enum TensorInfo::Kind;
  for (const TensorInfo::Kind kind : {kTensor, kSequence, kMap, kOptional}) {
    allow_refusal([&] { cli::read_proto_value(path, kind).value.clone(); });
  }
  cli::read_proto_stream(path);
}

/// The content is a graph, a zero byte, and the parameters.
void load_and_run_artifact(Content content) {
  const Bytes bytes(content);
  const size_t end = bytes.text().find('\0');
  if (end == std::string_view::npos) return;
  const Bytes graph = bytes.part(0, end);
  const tvm::ArtifactFiles files{graph, bytes.part(content.subspan(end + 1)), NO_FUNCTIONS,
                                 tvm::parse_metadata(graph.text())};
  summarize_artifact(files);
  const LoadOptions options{.threads = 1, .memory_limit = kMemoryLimit, .trust_native_code = true};
  exercise(Model(load_artifact(files, options)), checksum_of(content));
}

auto chosen_target() {
  const std::map<std::string, void (*)(Content)> targets = {{"onnx", load_and_run},
                                                            {"tflite", load_and_run},
                                                            {"runnel", load_and_run_resealed},
                                                            {"tensors", read_tensor_file},
                                                            {"tvm", load_and_run_artifact}};
  const char* name = std::getenv("RUNNEL_FUZZ_TARGET");
  require(name != nullptr && targets.contains(name), "RUNNEL_FUZZ_TARGET must name a target");
  set_warning_handler([](std::string_view /*message*/) {});
  return targets.at(name);
}

}  // namespace
}  // namespace runnel::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto kTarget = runnel::test::chosen_target();
  runnel::test::allow_refusal([&] { kTarget(std::as_bytes(std::span(data, size))); });
  return 0;
}

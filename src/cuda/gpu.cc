#include "cuda/gpu.h"

#include <unistd.h>

#include <atomic>
#include <map>
#include <set>

#include "base/error.h"
#include "base/thread_pool.h"
#include "cuda/compiler.h"

namespace runnel::cuda {
namespace {

constexpr int kOldestCapability = 80;  // Kernels copy to shared memory asynchronously.

std::atomic<pid_t> process_with_cuda = 0;

}  // namespace

bool is_forked_child() { return process_with_cuda != 0 && process_with_cuda != getpid(); }

void check_not_forked() {
  if (!is_forked_child()) return;
  fail(ErrorCode::kDevice,
       "CUDA cannot be used in a process that was forked after its parent had started CUDA; start the process with "
       "\"spawn\", or fork before first using the GPU");
}

std::vector<RunnelCudaProperties> list_gpus() {
  check_not_forked();
  int count = 0;
  check(plugin().count_gpus(&count));
  process_with_cuda = getpid();
  if (count == 0) fail(ErrorCode::kDevice, "the driver finds no GPU");
  std::vector<RunnelCudaProperties> gpus(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) check(plugin().describe(ordinal, &gpus[ordinal]));
  return gpus;
}

std::string obstacle_of(const RunnelCudaProperties& gpu) {
  if (gpu.capability >= kOldestCapability) return {};
  return fmt::format("the {} has compute capability {:.1f}, but {:.1f} or later is needed", gpu.name,
                     gpu.capability / 10.0, kOldestCapability / 10.0);
}

Gpu& Gpu::open(int ordinal) {
  const std::vector<RunnelCudaProperties> gpus = list_gpus();
  if (ordinal >= std::ssize(gpus)) fail(ErrorCode::kDevice, "the last GPU is cuda:{}", gpus.size() - 1);
  if (const std::string obstacle = obstacle_of(gpus[ordinal]); !obstacle.empty()) {
    fail(ErrorCode::kDevice, "{}", obstacle);
  }

  static std::mutex mutex;
  static auto& opened = *new std::map<int, std::unique_ptr<Gpu>>;  // Models may outlive static objects.
  const std::lock_guard lock(mutex);
  std::unique_ptr<Gpu>& gpu = opened[ordinal];
  if (!gpu) gpu.reset(new Gpu(ordinal, gpus[ordinal]));
  return *gpu;
}

Gpu::Gpu(int ordinal, const RunnelCudaProperties& properties)
    : properties_(properties), space_{MemorySpace::Kind::kCuda, static_cast<uint8_t>(ordinal)} {
  int compiler = 0;
  check(plugin().compiler_version(&compiler));  // A missing NVRTC should fail the load, not the first run.
  check(plugin().open(ordinal, &handle_));
}

Target Gpu::target(bool is_fast) const { return {properties_.capability, properties_.multiprocessors, is_fast}; }

std::vector<RunnelCudaKernel*> Gpu::kernels_of(const Program& program, int threads) {
  const auto look_up = [&](std::set<std::string>& missing) {
    const std::lock_guard lock(mutex_);
    std::vector<RunnelCudaKernel*> kernels;
    for (const auto& launch : program.launches) {
      const auto* call = std::get_if<KernelCall>(&launch->call);
      const auto found = call != nullptr ? kernels_.find(call->source) : kernels_.end();
      if (call != nullptr && found == kernels_.end()) missing.insert(call->source);
      kernels.push_back(found != kernels_.end() ? found->second : nullptr);
    }
    return kernels;
  };
  std::set<std::string> missing;
  std::vector<RunnelCudaKernel*> kernels = look_up(missing);
  if (missing.empty()) return kernels;

  const std::vector sources(missing.begin(), missing.end());
  const std::filesystem::path cache = kernel_cache_folder();
  parallel_for(std::ssize(sources), threads, [&](int64_t i, int /*seat*/) {
    const std::string code = compile_kernel(sources[i], properties_.capability, cache);
    const std::lock_guard lock(mutex_);
    RunnelCudaKernel* kernel = nullptr;
    if (!kernels_.contains(sources[i])) check(plugin().load_kernel(handle_, code.data(), &kernel));
    kernels_.emplace(sources[i], kernel);
  });
  return look_up(missing);
}

}  // namespace runnel::cuda

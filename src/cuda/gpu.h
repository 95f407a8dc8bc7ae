// One GPU, as all of a process's models share it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda/plugin_loader.h"
#include "cuda/program.h"

namespace runnel::cuda {

/// Never empty: it is an error if there is no plug-in, no driver or no GPU.
std::vector<RunnelCudaProperties> list_gpus();

/// Why Runnel cannot use that GPU; empty if it can.
std::string obstacle_of(const RunnelCudaProperties& gpu);

/// CUDA does not survive a fork, so a child must leave alone whatever its parent made.
bool is_forked_child();
void check_not_forked();

class Gpu {
 public:
  /// It lasts as long as the process.
  static Gpu& open(int ordinal);

  RunnelCudaGpu* handle() const { return handle_; }
  MemorySpace space() const { return space_; }
  Target target(bool is_fast) const;

  /// By launch; null for a library's. Those that are new to the process compile in parallel.
  std::vector<RunnelCudaKernel*> kernels_of(const Program& program, int threads);

 private:
  Gpu(int ordinal, const RunnelCudaProperties& properties);

  RunnelCudaProperties properties_;
  MemorySpace space_;
  RunnelCudaGpu* handle_ = nullptr;
  std::mutex mutex_;
  std::unordered_map<std::string, RunnelCudaKernel*> kernels_;  // By source.
};

/// One model's memory on a GPU. Copies share the count.
class Allocator {
 public:
  /// 0 sets no limit.
  Allocator(Gpu& gpu, size_t limit) : gpu_(&gpu), limit_(limit != 0 ? limit : SIZE_MAX) {}

  Gpu& gpu() const { return *gpu_; }

  std::shared_ptr<std::byte> allocate(int64_t bytes) const;
  Tensor empty(DType dtype, const Shape& shape) const;
  /// Host memory that the GPU can address. It is not counted.
  std::shared_ptr<std::byte> allocate_pinned(int64_t bytes) const;

 private:
  Gpu* gpu_;
  size_t limit_;
  std::shared_ptr<std::atomic<size_t>> used_ = std::make_shared<std::atomic<size_t>>();
};

}  // namespace runnel::cuda

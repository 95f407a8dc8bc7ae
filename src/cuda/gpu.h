// One GPU, as all of a process's models share it.
#pragma once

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

}  // namespace runnel::cuda

// Runs programs on a GPU.
#pragma once

#include <span>

#include "cuda/allocator.h"

namespace runnel::cuda {

/// The address of each of a program's buffers.
using Buffers = std::vector<std::byte*>;

struct Recording {
  std::shared_ptr<RunnelCudaGraph> graph;
  const std::byte* arena = nullptr;
  Buffers buffers;
};

/// A program with its kernels. It belongs to one runner, and must not outlive it.
///
/// From its second run on it is one launch, of a graph whose addresses are fixed. There is one for tensors that the
/// caller keeps in place on the GPU, and one that works in the arena alone and serves any others through copies.
struct LoadedProgram {
  Program program;
  std::vector<RunnelCudaKernel*> kernels;
  Recording in_place{};
  Recording in_arena{};
  Buffers last_offered{};  ///< With the caller's tensors in place.
  int64_t last_run = 0;    ///< Among all of the runner's.
};

/// A stream and the memory that its programs share. Each call returns when its work is done.
class Runner {
 public:
  explicit Runner(const Allocator& allocator);

  /// Inputs may be on the host or the GPU. An output goes to the memory space of the tensor that it finds in `outputs`,
  /// and into that tensor if it fits; with none, it goes to the host. One that grows stays on the GPU in any case.
  void run(LoadedProgram& loaded, std::span<const Tensor> weights, std::span<const Value> inputs,
           std::span<Value> outputs, RunContext& run);

  /// A dense copy of a dense or growing tensor, which goes where such an output would.
  Tensor copy(const Tensor& from, const Value& offer = {});

  /// Has later work wait for what the process has queued on CUDA's default stream.
  void follow_default_stream() { check(plugin().follow_default_stream(stream_.get())); }

 private:
  struct Memory {
    std::shared_ptr<std::byte> data;
    int64_t bytes = -1;
  };

  Tensor destination(DType dtype, const Shape& shape, const Value& offer) const;
  Tensor destination(const Port& port, std::span<const Value> inputs, const Value& offer) const;
  void reserve(std::span<const Value> inputs, std::span<const Value> outputs);
  Recording& place_buffers(LoadedProgram& loaded, std::span<const Value> inputs, std::span<const Value> outputs);
  std::byte* resolve(const Address& address) const;
  int64_t staged_size(const Tensor& tensor) const;
  std::byte* staging_for(const Tensor& tensor);
  void enqueue_copy(void* to, const void* from, size_t bytes);
  void upload(const Tensor& from, std::byte* to);
  void launch(const LoadedProgram& loaded, size_t index);
  void launch_all(const LoadedProgram& loaded);
  void launch_profiled(const LoadedProgram& loaded, RunContext& run);
  void launch_as_graph(const LoadedProgram& loaded, Recording& recording);
  void download(std::span<Value> outputs);
  void synchronize() { check(plugin().synchronize(stream_.get())); }
  void report_fault();

  Allocator allocator_;
  const Gpu& gpu_;
  std::shared_ptr<std::byte> fault_record_;
  Memory arena_;
  Memory staging_;
  std::shared_ptr<RunnelCudaStream> stream_;
  int64_t run_count_ = 0;
  std::vector<uint64_t> arguments_;
  std::vector<const std::byte*> staged_outputs_;

  // Of the run in progress.
  const Program* program_ = nullptr;
  std::span<const Tensor> weights_;
  Buffers buffers_;
  Buffers offered_;
  int64_t staged_bytes_ = 0;
};

}  // namespace runnel::cuda

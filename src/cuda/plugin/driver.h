// GPUs, memory, streams and graphs, through the driver's API. The functions are those of `RunnelCudaApi`.
#pragma once

#include <cuda.h>

#include <memory>
#include <vector>

#include "cuda/plugin/library.h"

struct RunnelCudaGpu {
  RunnelCudaProperties properties;
  CUcontext context;
  CUmemoryPool pool;
  CUstream pool_stream;  ///< Holds nothing but allocations and frees.
};

struct RunnelCudaStream {
  RunnelCudaGpu* gpu;
  CUstream handle = nullptr;
  CUevent event = nullptr;
  /// The last is the largest. The others stay because recorded graphs may use them.
  std::vector<void*> workspaces{};
  size_t workspace_bytes = 0;
  // What cuBLASLt and cuDNN keep for this stream.
  std::shared_ptr<void> blas{};
  std::shared_ptr<void> dnn{};
};

namespace runnel::cuda_plugin {

/// Makes a GPU current, and then restores the caller's.
class ContextScope {
 public:
  explicit ContextScope(const RunnelCudaGpu* gpu);
  explicit ContextScope(const RunnelCudaStream* stream) : ContextScope(stream->gpu) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();
};

void count_gpus(int* count);
void describe(int ordinal, RunnelCudaProperties* properties);
void open(int ordinal, RunnelCudaGpu** gpu);

// The rest need their GPU to be current.

void load_kernel(RunnelCudaGpu* gpu, const char* code, RunnelCudaKernel** kernel);
void allocate(RunnelCudaGpu* gpu, size_t bytes, void** memory);
void free(RunnelCudaGpu* gpu, void* memory);
void allocate_pinned(RunnelCudaGpu* gpu, size_t bytes, void** memory);
void free_pinned(RunnelCudaGpu* gpu, void* memory);
void create_stream(RunnelCudaGpu* gpu, RunnelCudaStream** stream);
void destroy_stream(RunnelCudaStream* stream);
void follow_default_stream(RunnelCudaStream* stream);
void synchronize(RunnelCudaStream* stream);
void copy(RunnelCudaStream* stream, void* to, const void* from, size_t bytes);
void launch(RunnelCudaStream* stream, RunnelCudaKernel* kernel, const RunnelCudaGeometry* geometry,
            const uint64_t* arguments, size_t count);
void begin_graph(RunnelCudaStream* stream);
void end_graph(RunnelCudaStream* stream, RunnelCudaGraph** graph);
void launch_graph(RunnelCudaStream* stream, RunnelCudaGraph* graph);
void destroy_graph(RunnelCudaStream* stream, RunnelCudaGraph* graph);

/// Scratch memory for a library call on that stream.
void* workspace(RunnelCudaStream* stream, size_t bytes);

}  // namespace runnel::cuda_plugin

#include "cuda/plugin/driver.h"

#include <array>

#define DRIVER(...) RUNNEL_CALL(driver, __VA_ARGS__)

namespace runnel::cuda_plugin {
namespace {

constexpr int kHopper = 90;

const Library& driver() {
  static const Library library("libcuda.so.1", "it comes with NVIDIA's driver");
  return library;
}

void check(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  RUNNEL_FUNCTION(driver, cuGetErrorString)(result, &text);
  const std::string reason = text != nullptr ? text : "error " + std::to_string(result);
  throw Failure(std::string(function) + ": " + reason, result == CUDA_ERROR_OUT_OF_MEMORY);
}

CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

int driver_version() {
  int version = 0;
  DRIVER(cuDriverGetVersion, &version);
  return version;
}

}  // namespace

ContextScope::ContextScope(const RunnelCudaGpu* gpu) { DRIVER(cuCtxPushCurrent, gpu->context); }

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  RUNNEL_FUNCTION(driver, cuCtxPopCurrent)(&popped);
}

void count_gpus(int* count) {
  const int version = driver_version();
  if (version / 1000 < CUDA_VERSION / 1000) {
    throw Failure("the driver supports CUDA " + std::to_string(version / 1000) + "." +
                  std::to_string(version % 1000 / 10) + ", but CUDA " + std::to_string(CUDA_VERSION / 1000) +
                  " is needed; update NVIDIA's driver");
  }
  DRIVER(cuInit, 0);
  DRIVER(cuDeviceGetCount, count);
}

void describe(int ordinal, RunnelCudaProperties* properties) {
  CUdevice device = 0;
  DRIVER(cuDeviceGet, &device, ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  DRIVER(cuDeviceGetName, properties->name, sizeof(properties->name), device);
  DRIVER(cuDeviceTotalMem, &properties->memory_bytes, device);
  properties->capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  properties->multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  properties->shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  properties->driver = driver_version();
}

void open(int ordinal, RunnelCudaGpu** gpu) {
  auto opened = std::make_unique<RunnelCudaGpu>();
  describe(ordinal, &opened->properties);
  CUdevice device = 0;
  DRIVER(cuDeviceGet, &device, ordinal);
  // The primary context is the one that PyTorch and others use, so their memory is addressable.
  DRIVER(cuDevicePrimaryCtxRetain, &opened->context, device);

  const ContextScope scope(opened.get());
  CUmemPoolProps pool{};
  pool.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  pool.location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
  DRIVER(cuMemPoolCreate, &opened->pool, &pool);
  // Up to this much free memory stays in the pool, so that a carried state does not go to the system at every run.
  cuuint64_t kept_bytes = cuuint64_t{1} << 31;
  DRIVER(cuMemPoolSetAttribute, opened->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes);
  DRIVER(cuStreamCreate, &opened->pool_stream, CU_STREAM_NON_BLOCKING);
  *gpu = opened.release();
}

void load_kernel(RunnelCudaGpu* gpu, const char* code, RunnelCudaKernel** kernel) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  DRIVER(cuModuleLoadData, &module, code);
  DRIVER(cuModuleGetFunction, &function, module, "kernel");
  int static_bytes = 0;
  DRIVER(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
         gpu->properties.shared_bytes - static_bytes);
  *kernel = reinterpret_cast<RunnelCudaKernel*>(function);
}

void allocate(RunnelCudaGpu* gpu, size_t bytes, void** memory) {
  CUdeviceptr allocated = 0;
  DRIVER(cuMemAllocFromPoolAsync, &allocated, bytes, gpu->pool, gpu->pool_stream);
  DRIVER(cuStreamSynchronize, gpu->pool_stream);
  *memory = reinterpret_cast<void*>(allocated);  // NOLINT(performance-no-int-to-ptr)
}

void free(RunnelCudaGpu* gpu, void* memory) { DRIVER(cuMemFreeAsync, address(memory), gpu->pool_stream); }

void allocate_pinned(RunnelCudaGpu* /*gpu*/, size_t bytes, void** memory) {
  DRIVER(cuMemHostAlloc, memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
}

void free_pinned(RunnelCudaGpu* /*gpu*/, void* memory) { DRIVER(cuMemFreeHost, memory); }

void create_stream(RunnelCudaGpu* gpu, RunnelCudaStream** stream) {
  auto created = std::make_unique<RunnelCudaStream>(RunnelCudaStream{gpu});
  DRIVER(cuStreamCreate, &created->handle, CU_STREAM_NON_BLOCKING);
  DRIVER(cuEventCreate, &created->event, CU_EVENT_DISABLE_TIMING);
  *stream = created.release();
}

void destroy_stream(RunnelCudaStream* stream) {
  const std::unique_ptr<RunnelCudaStream> owned(stream);
  synchronize(stream);
  stream->blas.reset();
  stream->dnn.reset();
  for (void* memory : stream->workspaces) free(stream->gpu, memory);
  DRIVER(cuEventDestroy, stream->event);
  DRIVER(cuStreamDestroy, stream->handle);
}

void follow_default_stream(RunnelCudaStream* stream) {
  DRIVER(cuEventRecord, stream->event, CU_STREAM_LEGACY);
  DRIVER(cuStreamWaitEvent, stream->handle, stream->event, CU_EVENT_WAIT_DEFAULT);
}

void synchronize(RunnelCudaStream* stream) { DRIVER(cuStreamSynchronize, stream->handle); }

void copy(RunnelCudaStream* stream, void* to, const void* from, size_t bytes) {
  DRIVER(cuMemcpyAsync, address(to), address(from), bytes, stream->handle);
}

void launch(RunnelCudaStream* stream, RunnelCudaKernel* kernel, const RunnelCudaGeometry* geometry,
            const uint64_t* arguments, size_t count) {
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned attribute_count = 0;
  if (stream->gpu->properties.capability >= kHopper) {  // Every kernel calls `await_earlier_kernels`.
    CUlaunchAttribute& early_start = attributes[attribute_count++];
    early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early_start.value.programmaticStreamSerializationAllowed = 1;
  }
  if (geometry->is_cluster != 0) {
    CUlaunchAttribute& cluster = attributes[attribute_count++];
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {1, geometry->grid[1], 1};
  }
  const CUlaunchConfig config{.gridDimX = geometry->grid[0],
                              .gridDimY = geometry->grid[1],
                              .gridDimZ = 1,
                              .blockDimX = geometry->block[0],
                              .blockDimY = geometry->block[1],
                              .blockDimZ = 1,
                              .sharedMemBytes = geometry->shared_bytes,
                              .hStream = stream->handle,
                              .attrs = attributes.data(),
                              .numAttrs = attribute_count};
  std::vector<void*> pointers(count);
  for (size_t i = 0; i < count; ++i) pointers[i] = const_cast<uint64_t*>(arguments + i);
  DRIVER(cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel), pointers.data(), nullptr);
}

void begin_graph(RunnelCudaStream* stream) {
  // Relaxed, so that nothing that this or another thread does meanwhile is refused.
  DRIVER(cuStreamBeginCapture, stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED);
}

void end_graph(RunnelCudaStream* stream, RunnelCudaGraph** graph) {
  CUgraph recorded = nullptr;
  DRIVER(cuStreamEndCapture, stream->handle, &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)> owned(recorded, RUNNEL_FUNCTION(driver, cuGraphDestroy));
  CUgraphExec executable = nullptr;
  DRIVER(cuGraphInstantiate, &executable, recorded, 0);
  *graph = reinterpret_cast<RunnelCudaGraph*>(executable);
}

void launch_graph(RunnelCudaStream* stream, RunnelCudaGraph* graph) {
  DRIVER(cuGraphLaunch, reinterpret_cast<CUgraphExec>(graph), stream->handle);
}

void destroy_graph(RunnelCudaStream* /*stream*/, RunnelCudaGraph* graph) {
  DRIVER(cuGraphExecDestroy, reinterpret_cast<CUgraphExec>(graph));
}

void* workspace(RunnelCudaStream* stream, size_t bytes) {
  if (bytes > stream->workspace_bytes) {
    void* memory = nullptr;
    const size_t larger = std::max(bytes, 2 * stream->workspace_bytes);
    allocate(stream->gpu, larger, &memory);
    stream->workspaces.push_back(memory);
    stream->workspace_bytes = larger;
  }
  return stream->workspaces.empty() ? nullptr : stream->workspaces.back();
}

}  // namespace runnel::cuda_plugin

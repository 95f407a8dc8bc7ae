// Stands in for libcuda.so.1. Memory is the host's, and work is done as it is queued. Kernels from the emulated
// compiler run; those from the real NVRTC do nothing. EMULATED_DRIVER, EMULATED_GPUS and EMULATED_CAPABILITY say what
// it reports.
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include "threads.h"

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name,
// performance-no-int-to-ptr)

struct CUgraph_st {
  std::vector<emulator::Launch> launches;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  CUgraph recording = nullptr;
};

// Tests read these.
std::atomic<int> kernel_launches;
std::atomic<int> graph_launches;

namespace {

constexpr int kSharedBytes = 99 << 10;  // The least of the supported GPUs.

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoi(text) : otherwise;
}

template <class T, class Value>
CUresult give(T* result, Value value) {
  *result = value;
  return CUDA_SUCCESS;
}

template <class T>
CUresult destroy(T* object) {
  delete object;
  return CUDA_SUCCESS;
}

/// Full of NaN, so that reading what nothing wrote shows.
void* allocate(size_t bytes) {
  void* memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return std::memset(memory, 0xff, bytes);
}

void execute(const emulator::Launch& launch) {
  if (launch.kernel != nullptr) emulator::run(launch);
}

}  // namespace

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "the emulator refuses"); }
CUresult cuDriverGetVersion(int* version) { return give(version, setting("EMULATED_DRIVER", CUDA_VERSION)); }
CUresult cuDeviceGetCount(int* count) { return give(count, setting("EMULATED_GPUS", 1)); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return give(device, ordinal); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give(bytes, size_t{1} << 32U); }

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::strncpy(name, "emulated GPU", size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const int capability = setting("EMULATED_CAPABILITY", 90);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return give(value, 132);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return give(value, capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return give(value, capability % 10);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return give(value, kSharedBytes);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }

CUresult cuMemPoolCreate(CUmemoryPool*, const CUmemPoolProps*) { return CUDA_SUCCESS; }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) { return give(memory, allocate(bytes)); }
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream) { return cuMemFreeHost(reinterpret_cast<void*>(memory)); }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* memory, size_t bytes, CUmemoryPool, CUstream) {
  return give(memory, reinterpret_cast<CUdeviceptr>(allocate(bytes)));
}

CUresult cuMemFreeHost(void* memory) {
  std::free(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) { return give(stream, new CUstream_st); }
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent*, unsigned) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const auto* header = static_cast<const Elf64_Ehdr*>(image);
  if (header->e_machine == EM_CUDA) return give(module, nullptr);
  const auto size = static_cast<ssize_t>(header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
  const int file = memfd_create("kernel", MFD_CLOEXEC);  // It stays open, since dlopen knows a library by its path.
  if (write(file, image, size) != size) return CUDA_ERROR_INVALID_IMAGE;
  void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  return library != nullptr ? give(module, static_cast<CUmodule>(library)) : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char*) {
  return give(function, static_cast<CUfunction>(module != nullptr ? dlsym(module, "emulated_kernel") : nullptr));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) { return give(value, 0); }
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void**) {
  emulator::Launch launch{.kernel = reinterpret_cast<const emulator::Kernel*>(function),
                          .grid = {config->gridDimX, config->gridDimY},
                          .block = {config->blockDimX, config->blockDimY},
                          .shared_bytes = config->sharedMemBytes,
                          .cluster_size = 1,
                          .arguments = {}};
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const CUlaunchAttribute& attribute = config->attrs[i];
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) launch.cluster_size = attribute.value.clusterDim.y;
  }
  for (unsigned i = 0; launch.kernel != nullptr && i < launch.kernel->parameter_count; ++i) {
    launch.arguments.push_back(*static_cast<const uint64_t*>(arguments[i]));
  }
  const bool is_valid = launch.grid.x > 0 && launch.block.x * launch.block.y <= 1024 &&
                        launch.shared_bytes <= kSharedBytes && launch.cluster_size <= 8;
  if (!is_valid) return CUDA_ERROR_INVALID_VALUE;
  ++kernel_launches;
  config->hStream->recording != nullptr ? config->hStream->recording->launches.push_back(launch) : execute(launch);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) { return give(&stream->recording, new CUgraph_st); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return give(graph, std::exchange(stream->recording, nullptr));
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return destroy(graph); }

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return give(executable, new CUgraphExec_st{*graph});
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream) {
  ++graph_launches;
  for (const emulator::Launch& launch : graph->launches) execute(launch);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name,
// performance-no-int-to-ptr)

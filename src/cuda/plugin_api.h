// The table of functions through which the main library uses the CUDA plug-in. It is C, and names no CUDA type.
#pragma once

#include <stddef.h>  // NOLINT(modernize-deprecated-headers)
#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

// NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size, modernize-redundant-void-arg)
#ifdef __cplusplus
extern "C" {
#endif

/// Changes whenever anything in this file does.
enum { kRunnelCudaVersion = 1 };

typedef enum { kRunnelCudaOk, kRunnelCudaFailed, kRunnelCudaOutOfMemory } RunnelCudaStatus;

typedef struct RunnelCudaGpu RunnelCudaGpu;
typedef struct RunnelCudaStream RunnelCudaStream;
typedef struct RunnelCudaKernel RunnelCudaKernel;
typedef struct RunnelCudaGraph RunnelCudaGraph;

typedef struct {
  char name[256];
  int capability;  ///< 90 for 9.0.
  int multiprocessors;
  int shared_bytes;  ///< The most that a block can have.
  int driver;        ///< The newest CUDA that the driver supports: 13000 for 13.0.
  size_t memory_bytes;
} RunnelCudaProperties;

typedef struct {
  const char* source;
  int header_count;
  const char* const* header_names;
  const char* const* headers;
  int capability;
} RunnelCudaSource;

typedef struct {
  uint32_t grid[2];
  uint32_t block[2];
  uint32_t shared_bytes;
  uint32_t is_cluster;  ///< Whether the blocks along y form one.
} RunnelCudaGeometry;

typedef struct {
  int32_t input;
  int32_t output;
  int32_t size;
  int32_t stride;
  int32_t dilation;
  int32_t padding;  ///< On both sides.
} RunnelCudaWindowAxis;

/// out = A B' + bias + residual, and then ReLU if asked, summed in float32. All operands are dense and of one type.
///
/// For `multiply`, A is [rows, depth] and B is [columns, depth]. For `convolve`, A is `rows` channels-last images of
/// `depth` channels, and B is [columns, window..., depth]; it takes only float16.
typedef struct {
  int32_t is_float16;
  int32_t rows;
  int32_t columns;
  int32_t depth;
  int32_t relu;
  RunnelCudaWindowAxis window[2];
} RunnelCudaProduct;

typedef struct {
  const void* a;
  const void* b;
  const void* bias;      ///< May be null for `multiply`.
  const void* residual;  ///< May be null.
  void* out;
} RunnelCudaOperands;

typedef struct {
  int version;
  /// Why this thread's last call failed.
  const char* (*last_error)(void);

  // These two need NVRTC, and no GPU.
  RunnelCudaStatus (*compiler_version)(int* version);
  /// The machine code stays valid until this thread's next call.
  RunnelCudaStatus (*compile)(const RunnelCudaSource* source, const char** code, size_t* size);

  RunnelCudaStatus (*count_gpus)(int* count);
  RunnelCudaStatus (*describe)(int ordinal, RunnelCudaProperties* properties);
  /// A GPU, and each kernel loaded on it, lasts as long as the process.
  RunnelCudaStatus (*open)(int ordinal, RunnelCudaGpu** gpu);
  RunnelCudaStatus (*load_kernel)(RunnelCudaGpu* gpu, const char* code, RunnelCudaKernel** kernel);

  // Memory may be freed only once no stream has work left on it. Kernels can address pinned memory.
  RunnelCudaStatus (*allocate)(RunnelCudaGpu* gpu, size_t bytes, void** memory);
  RunnelCudaStatus (*free)(RunnelCudaGpu* gpu, void* memory);
  RunnelCudaStatus (*allocate_pinned)(RunnelCudaGpu* gpu, size_t bytes, void** memory);
  RunnelCudaStatus (*free_pinned)(RunnelCudaGpu* gpu, void* memory);

  RunnelCudaStatus (*create_stream)(RunnelCudaGpu* gpu, RunnelCudaStream** stream);
  RunnelCudaStatus (*destroy_stream)(RunnelCudaStream* stream);
  /// Orders later work after what the legacy default stream holds now.
  RunnelCudaStatus (*follow_default_stream)(RunnelCudaStream* stream);
  RunnelCudaStatus (*synchronize)(RunnelCudaStream* stream);
  RunnelCudaStatus (*copy)(RunnelCudaStream* stream, void* to, const void* from, size_t bytes);
  /// Each argument lies at the start of its word.
  RunnelCudaStatus (*launch)(RunnelCudaStream* stream, RunnelCudaKernel* kernel, const RunnelCudaGeometry* geometry,
                             const uint64_t* arguments, size_t count);
  RunnelCudaStatus (*multiply)(RunnelCudaStream* stream, const RunnelCudaProduct* product,
                               const RunnelCudaOperands* at);
  RunnelCudaStatus (*convolve)(RunnelCudaStream* stream, const RunnelCudaProduct* product,
                               const RunnelCudaOperands* at);

  /// Work is recorded between these two, not done. It must have been done on this stream once before.
  RunnelCudaStatus (*begin_graph)(RunnelCudaStream* stream);
  RunnelCudaStatus (*end_graph)(RunnelCudaStream* stream, RunnelCudaGraph** graph);
  RunnelCudaStatus (*launch_graph)(RunnelCudaStream* stream, RunnelCudaGraph* graph);
  RunnelCudaStatus (*destroy_graph)(RunnelCudaStream* stream, RunnelCudaGraph* graph);
} RunnelCudaApi;

/// The plug-in's only symbol.
__attribute__((visibility("default"))) const RunnelCudaApi* runnel_cuda_api(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size, modernize-redundant-void-arg)

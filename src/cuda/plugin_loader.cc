#include "cuda/plugin_loader.h"

#include <dlfcn.h>

#include "base/error.h"

namespace runnel::cuda {
namespace {

const RunnelCudaApi& open_plugin() {
  void* library = nullptr;
  // Beside the library or Python module that holds this code; in a program's own prefix; or on the system's path.
  for (const char* path : {"$ORIGIN/librunnel_cuda.so", "$ORIGIN/../lib/librunnel_cuda.so", "librunnel_cuda.so"}) {
    if (library == nullptr) library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  }
  if (library == nullptr) {
    fail(ErrorCode::kDevice, "Runnel's CUDA plug-in cannot be opened ({}); it is built where the CUDA toolkit is found",
         dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  const auto get = reinterpret_cast<decltype(&runnel_cuda_api)>(dlsym(library, "runnel_cuda_api"));
  if (get == nullptr || get()->version != kRunnelCudaVersion) {
    fail(ErrorCode::kDevice, "the CUDA plug-in belongs to another release of Runnel");
  }
  return *get();
}

}  // namespace

const RunnelCudaApi& plugin() {
  static const RunnelCudaApi& api = open_plugin();
  return api;
}

void check(RunnelCudaStatus status) {
  if (status == kRunnelCudaOk) return;
  fail(status == kRunnelCudaOutOfMemory ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, "{}", plugin().last_error());
}

}  // namespace runnel::cuda

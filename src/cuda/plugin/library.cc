#include "cuda/plugin/library.h"

#include <dlfcn.h>

namespace runnel::cuda_plugin {

Library::Library(const std::string& file, const std::string& remedy)
    : file_(file), handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Failure(std::string(dlerror()) + "; " + remedy);  // NOLINT(concurrency-mt-unsafe)
}

void* Library::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw Failure(file_ + " is too old: it lacks " + name);
  return address;
}

}  // namespace runnel::cuda_plugin

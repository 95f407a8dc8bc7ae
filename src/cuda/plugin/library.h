// NVIDIA's libraries are opened on first use, so that a missing one is an error that says what to install.
#pragma once

#include <stdexcept>
#include <string>

#include "cuda/plugin_api.h"

namespace runnel::cuda_plugin {

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, bool is_out_of_memory = false)
      : std::runtime_error(message), status(is_out_of_memory ? kRunnelCudaOutOfMemory : kRunnelCudaFailed) {}

  RunnelCudaStatus status;
};

/// The system's search applies, and the plug-in's run path adds the folders of NVIDIA's pip packages and the toolkit.
class Library {
 public:
  Library(const std::string& file, const std::string& remedy);

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  std::string file_;
  void* handle_;
};

inline constexpr const char* kInstallRemedy = "`pip install runnel-infer[cuda]` installs it";

}  // namespace runnel::cuda_plugin

// Two steps, because NVIDIA's headers rename functions with macros.
#define RUNNEL_QUOTE(name) #name
#define RUNNEL_FUNCTION(library, name)                                                \
  ([] {                                                                               \
    static const auto kLookedUp = library().find<decltype(name)>(RUNNEL_QUOTE(name)); \
    return kLookedUp;                                                                 \
  }())

/// Calls a function of a library, and passes its status to the `check` in scope.
#define RUNNEL_CALL(library, name, ...) check(RUNNEL_FUNCTION(library, name)(__VA_ARGS__), #name)

// Large products, through cuBLASLt and cuDNN. The functions are those of `RunnelCudaApi`, and need the GPU current.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "cuda/plugin/driver.h"

namespace runnel::cuda_plugin {

void multiply(RunnelCudaStream* stream, const RunnelCudaProduct* product, const RunnelCudaOperands* at);
void convolve(RunnelCudaStream* stream, const RunnelCudaProduct* product, const RunnelCudaOperands* at);

/// A library's opaque handle, which `destroy` ends.
template <class Handle, class Destroy>
auto owned(Handle handle, Destroy destroy) {
  return std::shared_ptr<std::remove_pointer_t<Handle>>(handle, destroy);
}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// A library's handle for one stream, and its descriptors for the products that it has met lately.
template <class Handle, class Plan>
class LibraryState {
 public:
  explicit LibraryState(Owned<Handle> handle) : handle_(std::move(handle)) {}

  template <class Create>
  static LibraryState& in(std::shared_ptr<void>& slot, const Create& create) {
    if (!slot) slot = std::make_shared<LibraryState>(create());
    return *static_cast<LibraryState*>(slot.get());
  }

  Handle handle() const { return handle_.get(); }

  const Plan& plan(const RunnelCudaProduct& product, const RunnelCudaOperands& at) {
    constexpr size_t kMostPlans = 4096;
    std::string key(reinterpret_cast<const char*>(&product), sizeof(product));
    key += at.bias != nullptr ? "b" : "";
    if (plans_.size() == kMostPlans) plans_.clear();
    return plans_.try_emplace(key, handle(), product, at).first->second;
  }

 private:
  Owned<Handle> handle_;
  std::map<std::string, Plan> plans_;
};

}  // namespace runnel::cuda_plugin

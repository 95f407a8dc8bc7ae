#include "runnel/dlpack.hpp"

#include "base/dl_tensor.h"
#include "base/error.h"

namespace runnel {

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  require(!tensor.is_read_only(), "DLPack cannot say that a tensor is read-only; take clone() first");
  return managed_dl_tensor_of(tensor, dl_tensor_of);
}

Tensor from_dlpack(DLManagedTensor* managed) {
  require(managed != nullptr, "the DLPack tensor is null");
  const auto [device, index] = managed->dl_tensor.device;
  require(device == kDLCPU || device == kDLCUDAHost || device == kDLCUDA,
          "the tensor is neither in host memory nor on a CUDA device");
  const Tensor view = borrow(managed->dl_tensor);

  // Only now, so that a tensor that is refused stays the caller's.
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  const MemorySpace gpu{MemorySpace::Kind::kCuda, static_cast<uint8_t>(index)};
  return Tensor::wrap(view.dtype(), view.data(), view.shape(), view.strides(), owner,
                      device == kDLCUDA ? gpu : MemorySpace{});
}

}  // namespace runnel

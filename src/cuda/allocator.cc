#include "cuda/allocator.h"

#include "base/error.h"

namespace runnel::cuda {

std::shared_ptr<std::byte> Allocator::allocate(int64_t bytes) const {
  const size_t before = used_->fetch_add(bytes);
  const auto release = [gpu = gpu_, used = used_, bytes](void* memory) {
    if (memory != nullptr && !is_forked_child()) plugin().free(gpu->handle(), memory);
    *used -= bytes;
  };
  void* memory = nullptr;
  const bool fits = before + bytes <= limit_;
  const RunnelCudaStatus status =
      fits ? plugin().allocate(gpu_->handle(), std::max<int64_t>(bytes, 1), &memory) : kRunnelCudaOk;
  std::shared_ptr<std::byte> owned(static_cast<std::byte*>(memory), release);
  check(status);
  if (fits) return owned;
  fail(ErrorCode::kOutOfMemory, "{} more bytes on the GPU would pass the memory limit of {}, of which {} are in use",
       bytes, limit_, before);
}

Tensor Allocator::empty(DType dtype, const Shape& shape) const {
  const std::shared_ptr<std::byte> memory = allocate(shape.count() * static_cast<int64_t>(element_size(dtype)));
  return Tensor::wrap(dtype, memory.get(), shape, {}, memory, gpu_->space());
}

std::shared_ptr<std::byte> Allocator::allocate_pinned(int64_t bytes) const {
  void* memory = nullptr;
  check(plugin().allocate_pinned(gpu_->handle(), std::max<int64_t>(bytes, 1), &memory));
  const auto release = [gpu = gpu_](void* pinned) {
    if (!is_forked_child()) plugin().free_pinned(gpu->handle(), pinned);
  };
  return {static_cast<std::byte*>(memory), release};
}

}  // namespace runnel::cuda

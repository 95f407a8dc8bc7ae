// One model's memory on a GPU.
#pragma once

#include <atomic>
#include <memory>

#include "cuda/gpu.h"

namespace runnel::cuda {

/// Copies share the count.
class Allocator {
 public:
  /// 0 sets no limit.
  Allocator(Gpu& gpu, size_t limit) : gpu_(&gpu), limit_(limit != 0 ? limit : SIZE_MAX) {}

  Gpu& gpu() const { return *gpu_; }

  std::shared_ptr<std::byte> allocate(int64_t bytes) const;
  Tensor empty(DType dtype, const Shape& shape) const;
  /// Host memory that the GPU can address. It is not counted.
  std::shared_ptr<std::byte> allocate_pinned(int64_t bytes) const;

 private:
  Gpu* gpu_;
  size_t limit_;
  std::shared_ptr<std::atomic<size_t>> used_ = std::make_shared<std::atomic<size_t>>();
};

}  // namespace runnel::cuda

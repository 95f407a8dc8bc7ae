#include "base/growing.h"

#include <memory>

#include "base/error.h"
#include "base/strided.h"

namespace runnel {
namespace {

/// It is the deleter of its windows' owner, which is how a window leads back to it.
struct Block {
  Tensor whole;
  int axis;
  int64_t used;

  void operator()(const void* /*memory*/) { whole = {}; }

  int64_t bytes_for(int64_t positions) const {
    return positions * whole.strides()[axis] * static_cast<int64_t>(element_size(whole.dtype()));
  }

  bool has_window(const Tensor& tensor) const {
    if (tensor.size() == 0 || tensor.dtype() != whole.dtype() || tensor.rank() != whole.rank()) return false;
    for (int i = 0; i < whole.rank(); ++i) {
      if (i != axis && tensor.dim(i) != whole.dim(i)) return false;
      if (tensor.dim(i) > 1 && tensor.strides()[i] != whole.strides()[i]) return false;
    }
    return true;
  }
};

/// What those owners point at. Each run asks of all its inputs and outputs, and looking for a deleter compares names.
constexpr char kBlockMark = 0;

Block* block_of(const Tensor& tensor) {
  return tensor.owner().get() == &kBlockMark ? std::get_deleter<Block>(tensor.owner()) : nullptr;
}

Shape with_size(Shape shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

}  // namespace

Tensor as_growing(const Tensor& tensor, int axis) { return as_growing(tensor, axis, tensor.dim(axis)); }

Tensor as_growing(const Tensor& block, int axis, int64_t size) {
  return Tensor::wrap(block.dtype(), block.data(), with_size(block.shape(), axis, size), block.strides(),
                      std::shared_ptr<const void>(&kBlockMark, Block{block, axis, size}), block.space());
}

std::optional<int> growth_axis(const Value& value) {
  const Block* block = value.is_tensor() ? block_of(value.tensor()) : nullptr;
  return block != nullptr && block->has_window(value.tensor()) ? std::optional(block->axis) : std::nullopt;
}

bool lies_in_growing_block(const Value& value) { return value.is_tensor() && block_of(value.tensor()) != nullptr; }

int64_t room_of(const Tensor& growing) {
  const Block& block = *block_of(growing);
  const bool is_last =
      growing.data() + block.bytes_for(growing.dim(block.axis)) == block.whole.data() + block.bytes_for(block.used);
  return is_last ? block.whole.dim(block.axis) - block.used : 0;
}

int64_t capacity_for(int64_t size) { return checked_multiply(size, 2); }

Tensor lengthened(const Tensor& growing, int64_t size) {
  Block& block = *block_of(growing);
  const int axis = block.axis;
  const int64_t added = size - growing.dim(axis);
  if (added <= room_of(growing)) {
    block.used += added;
    return growing.strided(with_size(growing.shape(), axis, size), block.whole.strides());
  }
  const Tensor whole = Tensor::empty(growing.dtype(), with_size(growing.shape(), axis, capacity_for(size)));
  copy_elements(growing, whole.strided(growing.shape(), whole.strides()));
  return as_growing(whole, axis, size);
}

}  // namespace runnel

// Tensors that can be lengthened without being copied, as a decoder's cache of keys and values is.
//
// A growing tensor is a window on a block that has room along one axis, and so is strided. Only a window that ends
// where the block's used part does is lengthened in place, so no window ever sees its elements change.
#pragma once

#include <cstdint>
#include <optional>

#include "runnel/value.hpp"

namespace runnel {

/// A dense tensor with memory of its own, as a growing one that has no room yet.
Tensor as_growing(const Tensor& tensor, int axis);

/// The first `size` positions of such a tensor, with the others as room.
Tensor as_growing(const Tensor& block, int axis, int64_t size);

/// None unless the value is a growing tensor. A slice of one along that axis is one too.
std::optional<int> growth_axis(const Value& value);

/// Whether the value is any view of a growing tensor. Those must stay within one session.
bool lies_in_growing_block(const Value& value);

/// How many positions can be added to a growing tensor in place.
int64_t room_of(const Tensor& growing);

/// The positions of the block that a tensor moves to when it becomes that long.
int64_t capacity_for(int64_t size);

/// A growing tensor with `size` positions on its axis, of which the new ones are not initialised. Where there is too
/// little room, the elements move to a new block, which only those in host memory can.
Tensor lengthened(const Tensor& growing, int64_t size);

}  // namespace runnel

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

/// None unless the value is a growing tensor. A slice of one along that axis is one too.
std::optional<int> growth_axis(const Value& value);

/// Whether the value is any view of a growing tensor. Those must stay within one session.
bool lies_in_growing_block(const Value& value);

/// A growing tensor with `size` positions on its axis, of which the new ones are not initialised. Where the block has
/// no room, the elements move to one of twice that size.
Tensor lengthened(const Tensor& growing, int64_t size);

}  // namespace runnel

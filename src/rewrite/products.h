// What rules ask about convolutions and matrix products.
#pragma once

#include "graph/graph.h"

namespace runnel {

/// Whether `wire` is a convolution or a product with one constant matrix, so that its last axis counts fixed filters.
bool is_weighted_product(Wire wire);

/// Whether `operand` holds one value, or one for each position of `x`'s last axis, and adds no axes to `x`.
bool is_per_channel(Wire operand, Wire x);

/// Such an operand as a vector as long as `x`'s last axis.
Wire as_channel_vector(Wire operand, Wire x);

}  // namespace runnel

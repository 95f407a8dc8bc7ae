// What rules ask about convolutions and matrix products.
#pragma once

#include <optional>

#include "ops/conv.h"

namespace runnel {

/// Whether `wire` is a convolution or a product with one constant matrix, so that its last axis counts fixed filters.
bool is_weighted_product(Wire wire);

/// Whether `operand` holds one value, or one for each position of `x`'s last axis, and adds no axes to `x`.
bool is_per_channel(Wire operand, Wire x);

/// Such an operand as a vector as long as `x`'s last axis.
Wire as_channel_vector(Wire operand, Wire x);

/// Whether `operand` holds one value, or one for each position of that axis of `x`.
bool varies_only_along(Wire operand, int axis, Wire x);

/// If `padded` is an image with a known border of `value`, the convolution that adds the border itself.
std::optional<Conv> with_padding_of(const Conv& op, Wire padded, double value);

}  // namespace runnel

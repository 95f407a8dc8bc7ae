// Steps that compute in float32 read and write quantized tensors through these, a block at a time.
#pragma once

#include <optional>

#include "cpu/target.h"

namespace runnel::cpu {

/// That of a Quantize, Dequantize or Requantize node, if the kernels take its codes and it has one known scale, which
/// is positive and finite, and one known zero point.
std::optional<Coding> coding_of(const Node& node);

/// That of the Dequantize which gives `wire`.
std::optional<Coding> coding_behind(Wire wire);

void decode(const Kernels& kernels, const Coding& coding, AnyRows from, Rows to, Extent extent);
void encode(const Kernels& kernels, const Coding& coding, ConstRows from, AnyRows to, Extent extent);

/// As in "uint8, uint8 to uint8".
std::string describe_codings(std::span<const Coding> inputs, const Coding& output);

}  // namespace runnel::cpu

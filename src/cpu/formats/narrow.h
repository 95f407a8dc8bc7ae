// Weights for float products that stay as narrow as the model stores them: 16-bit floats, or codes of 8 or 4 bits with
// a scale and a zero point for each column and each block of the depth.
#pragma once

#include "cpu/panels.h"

namespace runnel::cpu {

/// Dense, with a row for each column of the product. Codes take a byte each.
struct NarrowMatrix {
  const std::byte* weights;
  /// Of codes alone. Signed ones have their zero points signed too.
  bool is_signed;
  const float* scales;
  const uint8_t* zero_points;
};

/// Null for a form that is not narrow, or that the instruction set cannot widen.
const NarrowKernels* narrow_kernels(const Kernels& kernels, Panels::Form form);

void pack(const Kernels& kernels, const NarrowMatrix& matrix, const Panels& panels, float* packed);

}  // namespace runnel::cpu

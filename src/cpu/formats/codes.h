// Weights for products of codes: int8, with four steps of the depth in each word.
#pragma once

#include "cpu/panels.h"

namespace runnel::cpu {

/// Any [depth, columns] matrix of int8 or uint8. In the panels, each run of its depth is padded to whole words.
struct CodeMatrix {
  const std::byte* data;
  bool is_signed;
  int64_t row_stride;
  int64_t column_stride;
  int64_t run_length;
  const int32_t* zero_points;  ///< For each column.
};

/// Unless the form is kOffsetCodes, the zero points must be the middle code.
void pack(const Kernels& kernels, const CodeMatrix& matrix, const Panels& panels, float* packed);

}  // namespace runnel::cpu

// Floating-point types of 16 bits and fewer.
#pragma once

#include <cstdint>
#include <span>

#include "runnel/dtype.hpp"

namespace runnel {

/// The value of every bit pattern of a narrow type.
std::span<const float> narrow_float_values(DType dtype);

/// The value of one, which spares making the table.
double decode_narrow_float(DType dtype, uint16_t bits);

/// The nearest value of a narrow type, ties to even. What lies past the largest finite value becomes that value when
/// `saturate` is set; otherwise infinity, NaN, or in a type with neither, that value too.
uint16_t encode_narrow_float(DType dtype, double value, bool saturate = false);

/// The largest finite value of a narrow type.
float largest_narrow_float(DType dtype);

}  // namespace runnel

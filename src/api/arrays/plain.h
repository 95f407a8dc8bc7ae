// Giving plain numbers and lists a type.
#pragma once

#include "runnel/array.hpp"

namespace runnel {

/// The type that suits both, of two that plain numbers have. Undefined suits any.
DType wider_type(DType a, DType b);

/// The widest type among the items; undefined if there are none.
DType natural_type(const Plain& plain);

/// Whether an integer may be rounded to become a float. A fraction always may.
enum class Integers : uint8_t { kExact, kMayRound };

/// An undefined type stands for the natural one. A number that the type cannot hold is an error, as are ragged lists.
Tensor to_tensor(const Plain& plain, DType dtype, Integers integers);

}  // namespace runnel

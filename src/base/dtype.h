// Facts about element types.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "runnel/dtype.hpp"

namespace runnel {

enum class TypeFamily : uint8_t { kNone, kFloat, kSigned, kUnsigned, kBool, kComplex, kString };

TypeFamily family_of(DType dtype);

/// The bits that an element takes when packed in a file.
int bit_width(DType dtype);

/// Those of 64 bits are rounded.
struct IntegerLimits {
  double lowest;
  double highest;
};

IntegerLimits limits_of(DType integers);

/// The type with that ONNX number, if Runnel knows it.
std::optional<DType> dtype_numbered(int64_t number);

inline bool is_float(DType dtype) { return family_of(dtype) == TypeFamily::kFloat; }
inline bool is_integer(DType dtype) {
  return family_of(dtype) == TypeFamily::kSigned || family_of(dtype) == TypeFamily::kUnsigned;
}
inline bool is_number(DType dtype) { return is_float(dtype) || is_integer(dtype); }
inline bool is_number_or_bool(DType dtype) { return is_number(dtype) || dtype == DType::kBool; }
inline bool is_index(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }
inline bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }

}  // namespace runnel

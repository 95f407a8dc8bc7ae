// What code that TVM has compiled passes to and from its host.
#pragma once

#include <cstdint>

#include "base/dl_tensor.h"

namespace runnel::tvm {

/// Generated code assumes this of every tensor, without checking.
inline constexpr size_t kAlignment = 128;

union Argument {
  int64_t integer;
  void* handle;
  const char* text;
};

enum TypeCode : int {  // NOLINT(performance-enum-size): arrays of these are passed as int*.
  kInteger = 0,
  kHandle = 3,
  kNull = 4,
  kTensor = 7,
  kText = 11,
  kArray = 13,
  kBoolean = 15,
};

/// Gives 0, or else has set the thread's last error.
using PackedFunction = int (*)(Argument* arguments, TypeCode* codes, int count, Argument* result, TypeCode* result_code,
                               void* resource);

/// Borrows the elements, which must be in host memory.
Tensor from_dlpack(const DLTensor& tensor);

/// Describes a dense tensor as TVM does, and points into its shape.
DLTensor to_dlpack(const Tensor& tensor);

}  // namespace runnel::tvm

// Exchanging tensors with other libraries, without a copy. <dlpack/dlpack.h> defines the type.
#pragma once

#include "runnel/export.hpp"
#include "runnel/tensor.hpp"

struct DLManagedTensor;

namespace runnel {

/// Shares the tensor's memory until the receiver calls the deleter. Strings, types narrower than a byte, 8-bit floats
/// and read-only views have no such form.
RUNNEL_API DLManagedTensor* to_dlpack(const Tensor& tensor);

/// Takes `managed` over, and calls its deleter once the last copy of the result has gone. After an error it is still
/// the caller's.
RUNNEL_API Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace runnel

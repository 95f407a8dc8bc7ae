// Between tensors and DLPack's descriptions of them, for DLPack's own exchange and for TVM's code.
#pragma once

#include <dlpack/dlpack.h>

#include "runnel/tensor.hpp"

namespace runnel {

/// A type that the other side lacks is an error. Booleans may come as DLPack spells them, or as TVM does.
DType dtype_of(DLDataType type);
DLDataType dl_type_of(DType dtype);

/// Borrows the elements, as if they were in host memory.
Tensor borrow(const DLTensor& given);

/// Points into the tensor's shape and strides.
DLTensor dl_tensor_of(const Tensor& tensor);

/// Keeps the tensor alive until its deleter is called.
DLManagedTensor* managed_dl_tensor_of(const Tensor& tensor, DLTensor (*describe)(const Tensor&));

}  // namespace runnel

// Between NumPy arrays and tensors.
#pragma once

#include "native/text.h"
#include "runnel/tensor.hpp"

namespace runnel::python {

/// Call once, before anything else here.
void import_numpy();

bool is_array(nb::handle object);

/// As `numpy.asarray`. With `as_objects`, the elements stay Python objects.
nb::object as_array(nb::handle object, bool as_objects = false);

/// Whether a tensor can describe the array's own memory. Strings, foreign byte order and odd strides rule that out.
bool is_viewable(nb::handle array);

/// Whether the array's elements may be changed.
bool is_writable(nb::handle array);

/// A view, which the array must outlive, or a copy where the array is not viewable.
Tensor array_to_tensor(nb::handle array);

/// An array that shares a host tensor's memory and keeps it alive. Strings become `str` objects.
nb::object tensor_to_array(const Tensor& tensor);

/// A `numpy.dtype`; `object` for strings. The narrow types need ml_dtypes.
nb::handle numpy_dtype(DType dtype);

}  // namespace runnel::python

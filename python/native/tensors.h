#pragma once

#include "native/text.h"

namespace runnel::python {

/// `Tensor`, the functions that make one, and the string coding.
void define_tensors(nb::module_& module);

}  // namespace runnel::python

#pragma once

#include "native/text.h"

namespace runnel::python {

/// The fields of `onnx::Header` by name, for a model's path or its bytes.
nb::dict read_onnx_header(nb::handle source);

}  // namespace runnel::python

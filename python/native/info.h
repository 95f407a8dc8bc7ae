// Between runnel.TensorInfo and the engine's.
#pragma once

#include "native/text.h"
#include "runnel/info.hpp"

namespace runnel::python {

inline nb::object from_module(const char* module, const char* name) { return nb::module_::import_(module).attr(name); }

nb::object describe(const TensorInfo& info);

/// Reads the element type, shape and quantization of a tensor's description. Any other kind says nothing.
TensorInfo to_info(nb::handle object);

/// What `TensorInfo.quantize` and `dequantize` call.
void define_quantization(nb::module_& module);

}  // namespace runnel::python

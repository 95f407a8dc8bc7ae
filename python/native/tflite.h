// What runnel.tflite and runnel.litert are built on.
#pragma once

#include "native/text.h"

namespace runnel::python {

void define_tflite(nb::module_& module);

}  // namespace runnel::python

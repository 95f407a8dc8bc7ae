#pragma once

#include <string>

#include "native/text.h"

namespace runnel::python {

/// `register_op` for Python's callables, which are kept for good. `infer` may be None.
void register_python_op(const std::string& domain, const std::string& name, nb::callable function, nb::handle infer);

}  // namespace runnel::python

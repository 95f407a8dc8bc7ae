#pragma once

#include <optional>

#include "native/text.h"
#include "runnel/model.hpp"

namespace runnel::python {

/// `Builder`, and what `runnel.ops` calls.
void define_builder(nb::module_& module);

/// `Builder.build` goes through `load`, which reads the options.
std::optional<Model> build_if_builder(nb::handle source, const LoadOptions& options);

}  // namespace runnel::python

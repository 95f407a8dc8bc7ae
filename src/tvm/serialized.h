// TVM's binary serialization: the .params file, and the list of modules within a library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tvm/artifact.h"

namespace runnel::tvm {

/// In the file's order. The tensors point into it.
std::vector<Parameter> read_parameters(const Bytes& file);

/// The kind of the first module that needs a runtime of its own, such as "cuda". `blob` is a library's
/// `__tvm_dev_mblob`, which starts with its size.
std::optional<std::string> first_foreign_module(const void* blob);

}  // namespace runnel::tvm

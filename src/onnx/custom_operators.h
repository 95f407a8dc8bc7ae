// The operators that users register.
#pragma once

#include <string_view>

#include "onnx/operator_table.h"

namespace runnel::onnx {

/// By qualified name; null if there is none. It stays valid for good, even once it has been replaced.
const Lowering* find_custom_operator(std::string_view name);

}  // namespace runnel::onnx

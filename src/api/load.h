#pragma once

#include "onnx/source.h"
#include "runnel/model.hpp"

namespace runnel {

/// Lowers and compiles a source model, wherever it came from.
Model compile_model(onnx::SourceModel source, const LoadOptions& options);

}  // namespace runnel

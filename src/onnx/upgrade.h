// Bringing an old model's nodes up to the base opset, so that they can share a graph with new ones.
#pragma once

#include "onnx/source.h"

namespace runnel::onnx {

/// What the outputs of `graph` need, with the meaning that it has at `opset`. The few forms that the standard has
/// dropped are an error.
SourceGraph upgraded(const SourceGraph& graph, int64_t opset);

}  // namespace runnel::onnx

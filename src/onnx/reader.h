#pragma once

#include "onnx/external_data.h"
#include "onnx/source.h"

namespace runnel::onnx {

/// Graphs and types may lie this deep within one another.
inline constexpr int kMostNesting = 64;

/// Reads a ModelProto. Its tensors point into `bytes` and the external files.
SourceModel read_model(const Bytes& bytes, ExternalData external);

}  // namespace runnel::onnx

// From a TFLite file to the source graph.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "onnx/source.h"
#include "runnel/tflite.hpp"

namespace runnel::tflite {

/// Whether the bytes bear the format's mark.
bool is_tflite(const Bytes& bytes);

/// What to run of a file.
struct Entry {
  int subgraph = 0;
  /// Shapes in place of the declared ones, by the input's position. -1 stands for a free size.
  std::map<int, Shape> input_shapes{};
  /// Tensors to give in place of the subgraph's own outputs.
  std::optional<std::vector<TensorId>> outputs{};
};

// The result's tensors point into `bytes`. A model with unsupported operators gets one error that lists them all.
// `what` names the bytes in the error for a damaged file.

/// A file with no more than one signature needs none named.
onnx::SourceModel translate(const Bytes& bytes, std::string_view what, const std::string& signature);
onnx::SourceModel translate(const Bytes& bytes, const Entry& entry);

/// All but the work and the obstacles, with the inputs and outputs of the first signature.
ModelSummary summarize_as_stored(const Bytes& bytes, std::string_view what);

}  // namespace runnel::tflite

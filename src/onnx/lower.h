// From a source model to the core graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "onnx/source.h"

namespace runnel::onnx {

/// A graph with the inputs and outputs of `model.graph`. The names of declared sizes are not trusted: each free axis
/// gets a symbol of its own. A model with unknown operators gets one error that lists them all.
std::shared_ptr<const Graph> lower(const SourceModel& model);

/// One line for each needed node whose operator is unknown.
std::vector<std::string> unknown_operators(const SourceModel& model);

/// What a declaration promises of a value.
Type declared_type(const TensorInfo& info);

}  // namespace runnel::onnx

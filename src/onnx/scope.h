// Lowers the nodes of one source graph.
#pragma once

#include "onnx/call.h"

namespace runnel::onnx {

/// Adds to `graph` what the outputs of `source` need, and returns them. `bindings` give its inputs and the names that
/// it captures; a later one hides an earlier. Nodes that must wait for run time, and all that depend on them, become
/// one `Deferred` node.
Wires lower_into(Graph& graph, const SourceGraph& source, const Bindings& bindings,
                 const std::shared_ptr<const Environment>& environment);

}  // namespace runnel::onnx

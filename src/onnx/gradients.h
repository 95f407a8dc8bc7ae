// The Gradient operator names the part of its graph that it differentiates, where any other would hold a subgraph.
#pragma once

#include "onnx/source.h"

namespace runnel::onnx {

/// Gives each Gradient node of `graph` that part, as an attribute "body" from its "xs" and "zs" to its "y".
void attach_gradient_bodies(SourceGraph& graph);

/// Whether `attach_gradient_bodies` made this attribute, which a file therefore does not hold.
bool is_gradient_body(const SourceNode& node, const Attribute& attribute);

}  // namespace runnel::onnx

// Rules that hold on every device.
#pragma once

#include <algorithm>
#include <memory>

#include "graph/rewrite.h"

namespace runnel {

template <Operator... Ts>
bool is_one_of(const Op& op) {
  return ((op.as<Ts>() != nullptr) || ...);
}

template <Operator... Ts>
bool has_one_of(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) { return is_one_of<Ts...>(node->op); });
}

/// Drops what does nothing, and gives equal things one spelling.
Rules simplifying_rules();
/// Finds activations and norms that exporters write as formulas.
Rules recognising_rules();
Rules attention_rules();
/// Moves transposes toward the outputs, where they meet and cancel.
Rules transposing_rules();
/// Lets transposes pass instance and group norms.
Rule image_norms_in_place();
/// Moves constant scales, shifts and padding into convolutions and matrix products.
Rules folding_rules();
/// Computes in float32 where the model has 16-bit floats, and rounds only where it says Cast or gives a result.
Rules widening_rules();

/// For a device with integer kernels: keeps quantized activations as uint8 codes, and multiplies them as such. They
/// apply before `optimize`, which would fold constants into the weights, and again after it.
Rules code_rules();

/// Turns a transpose that moves only axes of size 1 into a reshape. That hides it from the rules above, so it comes
/// last.
Rule reshape_trivial_transposes();

/// For a device whose concatenations are written in place: padding as views and constants around the tensor.
Rule pad_as_concat();

/// One list out of several.
Rules joined(std::initializer_list<Rules> groups);

/// The rules that every device wants, in the right order, and `widening_rules` if asked.
std::shared_ptr<const Graph> optimize(std::shared_ptr<const Graph> graph, bool widen_halves);

}  // namespace runnel

#include <algorithm>

#include "ops/elementwise.h"
#include "rewrite/caches.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

bool is_half_tensor(Wire wire) { return wire && wire.type().is_tensor() && is_half(wire.dtype()); }

bool was_widened(Wire wire) { return wire && wire.op<Cast>() != nullptr && wire.op<Cast>()->optional; }

Wire widened(Wire wire) {
  if (!is_half_tensor(wire)) return wire;
  return was_widened(wire) ? wire.operand(0) : cast(wire, DType::kFloat32);
}

Wire widen(const Node& node) {
  if (const auto* op = node.op.as<Cast>(); op != nullptr && was_widened(node.input(0)) && op->to == DType::kFloat32) {
    return node.input(0).operand(0);
  }
  // What only moves elements stays narrow, as a table of embeddings should, unless its input is wide anyway.
  const Traits& traits = node.op.traits();
  const bool follows_wide_input =
      traits.moved_inputs != 0 && !extends_cache(node) && std::ranges::any_of(node.inputs, was_widened);
  if (!follows_wide_input && !(traits.arithmetic && std::ranges::any_of(node.inputs, is_half_tensor))) return {};

  Wires inputs;
  for (const Wire& input : node.inputs) inputs.push_back(widened(input));
  const Wire result = emit(node.op, inputs);
  const DType wanted = node.output().dtype();
  return result.dtype() == wanted ? result : emit(Cast{.to = wanted, .optional = true}, {result});
}

}  // namespace

Rules widening_rules() { return {{"widen-to-float32", widen}}; }

}  // namespace runnel

#include "rewrite/caches.h"

#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/views.h"

namespace runnel {
namespace {

Wire offsets_as_mask(const Attention& op, const Node& node) {
  const Wire offsets = node.input(Attention::kOffsets);
  if (!offsets) return {};
  Wires inputs(node.inputs.begin(), node.inputs.begin() + Attention::kMask);
  const Wire causal = causal_mask(inputs[Attention::kQueries], inputs[Attention::kKeys], offsets, op.window);
  const Wire mask = node.input(Attention::kMask);
  inputs.push_back(mask ? mask + causal : causal);
  return emit(Attention{op.scale, op.zero_if_all_masked}, inputs);
}

/// The float16 tensor behind a wire that widens them; else null.
Wire before_widening(Wire wire) {
  if (const auto* op = wire.op<Transpose>()) {
    const Wire narrow = before_widening(wire.operand(0));
    return narrow ? transpose(narrow, op->order) : Wire();
  }
  return wire.op<Cast>() != nullptr && wire.operand(0).dtype() == DType::kFloat16 ? wire.operand(0) : Wire();
}

}  // namespace

bool extends_cache(const Node& node) {
  const auto* op = node.op.as<Concat>();
  return op != nullptr && node.input(0).producer() == nullptr && !node.input(0).dim(op->axis).is_constant();
}

Wire attend_to_narrow_cache(const Node& node) {
  Wires inputs = node.inputs;
  for (const int input : {Attention::kKeys, Attention::kValues}) {
    if (const Wire narrow = before_widening(inputs[input])) inputs[input] = narrow;
  }
  return emit(node.op, inputs);
}

Rule attention_offsets_as_mask() { return rule("offsets-as-mask", offsets_as_mask); }

}  // namespace runnel

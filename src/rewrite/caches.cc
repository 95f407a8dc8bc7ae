#include "rewrite/caches.h"

#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/iota.h"
#include "ops/movement.h"
#include "ops/splice.h"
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

Wire splice_as_scatter(const Splice& /*op*/, const Node& node) {
  const Wire cache = node.input(Splice::kCache);
  const Wire update = node.input(Splice::kUpdate);
  Graph& graph = cache.graph();
  const Dim added = node.output().dim(Splice::kAxis) - cache.dim(Splice::kAxis);
  const Wire room = emit(Pad{}, {cache, graph.sizes({0, 0, 0, 0, 0, 0, added, 0}), scalar_like(cache, 0)});
  const Wire places = unsqueeze(node.input(Splice::kStarts), {1}) + iota(graph, update.dim(Splice::kAxis));
  const Wire indices = broadcast_to(unsqueeze(places, {1, 3}), {update.dim(0), update.dim(1), update.dim(2), 1});
  return emit(ScatterAt{tuples_from(Splice::kAxis)}, {room, indices, update});
}

}  // namespace

bool extends_cache(const Node& node) {
  const auto* op = node.op.as<Concat>();
  return op != nullptr && node.input(0).producer() == nullptr && !node.input(0).dim(op->axis).is_constant();
}

Rules cache_expanding_rules() {
  return {rule("offsets-as-mask", offsets_as_mask), rule("splice-as-scatter", splice_as_scatter)};
}

}  // namespace runnel

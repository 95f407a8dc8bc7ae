#include "onnx/operators/heads.h"

#include "onnx/formulas.h"
#include "ops/matmul.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

/// Keys or values by head, with a head for each of the queries'.
Wire for_each_query_head(Wire x, Wire queries) {
  return swap_layout(repeat_each(cast_like(x, queries), 2, floor_div(queries.dim(2), x.dim(2))));
}

}  // namespace

Wire split_heads(Wire x, int64_t heads) {
  expect_rank(x, 3, "a tensor with packed heads");
  return split_axis(x, 2, {checked_count(heads, "the number of heads"), floor_div(x.dim(2), heads)});
}

Wire swap_layout(Wire x) {
  expect_rank(x, 4, "a tensor of heads");
  return swap_axes(x, 1, 2);
}

Wire after_past(Wire past, Wire x) {
  return past ? swap_layout(concat({past, swap_layout(cast_like(x, past))}, 2)) : x;
}

double attention_scale(const Call& call, Wire queries) {
  if (const double stated = call.real("scale", 0); stated != 0) return stated;
  if (!queries.dim(3).is_constant()) call.with_inputs({queries}).sized_input(0);
  return 1 / std::sqrt(static_cast<double>(queries.dim(3).value()));
}

Wire mask_of(Wire allowed, DType dtype, double penalty) {
  return select(allowed, allowed.graph().scalar(dtype, 0), penalty);
}

Wire add_masks(Wire a, Wire b) { return a ? biased(a, b) : b; }

Wire distances(Wire queries, Wire keys, Wire offset) {
  Graph& graph = queries.graph();
  return along(iota(graph, queries.dim(1)), 2, 4) + along(as_int64(offset), 0, 4) - iota(graph, keys.dim(1));
}

Wire Attending::fused() const {
  return emit(Attention{scale, /*zero_if_all_masked=*/true, window},
              {queries, cast_like(keys, queries), cast_like(values, queries), mask ? with_rank(mask, 4) : Wire(),
               offsets ? flatten(offsets) : Wire()});
}

Wire Attending::scores() const {
  return scaled(matmul(swap_layout(queries), swap_axes(for_each_query_head(keys, queries), 2, 3)), scale);
}

Wire Attending::masked(Wire scores) const {
  return biased(scores, add_masks(mask, offsets ? causal_mask(queries, keys, flatten(offsets), window) : Wire()));
}

Wire Attending::probabilities(Wire scores) {
  return select(~equal(largest(scores, {-1}), -HUGE_VAL), softmax(scores, -1), 0);
}

Wire Attending::weigh_values(Wire probabilities) const {
  return swap_layout(matmul(cast_like(probabilities, queries), for_each_query_head(values, queries)));
}

Wire soft_cap(Wire scores, double cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

Wire rotate(Wire x, Wire cos, Wire sin, bool interleaved) {
  expect_rank(cos, 3, "the cosines");
  const Dim& pairs = cos.dim(2);
  const Wires parts = split_by_sizes(x, 3, {pairs * 2, x.dim(3) - pairs * 2});
  const int member_axis = interleaved ? 4 : 3;
  const Wire members = split_axis(parts[0], 3, interleaved ? Dims{pairs, 2} : Dims{2, pairs});
  const Wire a = element(members, 0, member_axis);
  const Wire b = element(members, 1, member_axis);
  const Wire c = unsqueeze(cos, {2});
  const Wire s = unsqueeze(sin, {2});
  const Wire turned = join_axes(stack({a * c - b * s, a * s + b * c}, member_axis), 3, 2);
  return parts[1].dim(3) == 0 ? turned : concat({turned, parts[1]}, 3);
}

}  // namespace runnel::onnx

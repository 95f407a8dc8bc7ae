// The standard's attention operators.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/heads.h"
#include "onnx/operators/loops.h"
#include "ops/matmul.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

/// An input that is either by head or has its heads packed, by position.
Wire by_position(const Call& call, int input, std::string_view heads) {
  const Wire x = call.input(input);
  return x.rank() == 3 ? split_heads(x, call.get<int64_t>(heads)) : swap_layout(x);
}

Wire laid_out_like(Wire x, Wire model) { return model.rank() == 3 ? join_heads(x) : swap_layout(x); }

enum AttentionInput : uint8_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };

/// The keys that come before the first query.
Wire key_offsets(const Call& call, const Attending& attending) {
  if (call.has_input(kKeyCounts)) return call.input(kKeyCounts) - call.graph().size(attending.queries.dim(1));
  return call.graph().size(call.has_input(kPastKeys) ? call.input(kPastKeys).dim(2) : Dim(0));
}

/// Which keys each query may see by its position, if it is not causal; a null wire for all.
Wire visible_keys(const Call& call, const Attending& attending) {
  Graph& graph = call.graph();
  Wire visible;
  const auto restrict_to = [&](Wire allowed) { visible = visible ? visible & allowed : allowed; };
  if (call.has_input(kKeyCounts)) {
    restrict_to(less(iota(graph, attending.keys.dim(1)), along(call.input(kKeyCounts), 0, 4)));
  }
  const auto distance = [&] { return distances(attending.queries, attending.keys, key_offsets(call, attending)); };
  const int64_t behind = call.integer("left_window_size", -1);
  const int64_t ahead = call.integer("right_window_size", -1);
  if (behind >= 0) restrict_to(at_most(distance(), graph.size(behind)));
  if (ahead >= 0) restrict_to(at_most(graph.size(-ahead), distance()));
  return visible;
}

void hide_keys(const Call& call, Attending& attending) {
  const DType dtype = attending.queries.dtype();
  if (Wire given = call.optional_input(kMask)) {
    given = given.dtype() == DType::kBool ? mask_of(given, dtype) : cast(given, dtype);
    attending.mask = given.rank() > 0 ? resized(given, -1, attending.keys.dim(1), -HUGE_VAL) : given;
  }
  if (call.flag("is_causal")) {
    attending.offsets = key_offsets(call, attending);
    const int64_t behind = call.integer("left_window_size", -1);
    if (behind >= 0 && behind < Attention::kEndless) attending.window = behind + 1;
  } else if (const Wire visible = visible_keys(call, attending)) {
    attending.mask = add_masks(attending.mask, mask_of(visible, dtype));
  }
}

Results lower_attention(const Call& call) {
  const Wire keys = after_past(call.optional_input(kPastKeys), by_position(call, kKeys, "kv_num_heads"));
  const Wire values = after_past(call.optional_input(kPastValues), by_position(call, kValues, "kv_num_heads"));
  const Wire queries = widened(by_position(call, kQueries, "q_num_heads"));
  Attending attending{queries, keys, values, attention_scale(call, queries)};
  hide_keys(call, attending);
  const auto results = [&](Wire y, Wire inner) -> Results {
    const Wire model = call.input(kQueries);
    return {cast_like(laid_out_like(y, model), model), swap_layout(keys), swap_layout(values),
            inner ? cast_like(inner, model) : inner};
  };
  const double cap = call.real("softcap", 0);
  if (cap <= 0 && !call.wants_output(3)) return results(attending.fused(), {});

  Wires stages = {attending.scores()};
  stages.push_back(soft_cap(stages.back(), cap));
  stages.push_back(attending.masked(stages.back()));
  stages.push_back(Attending::probabilities(stages.back()));
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < std::ssize(stages), "qk_matmul_output_mode cannot be {}", stage);
  return results(attending.weigh_values(stages.back()), stages[stage]);
}

Wire lower_flex_attention(const Call& call) {
  const Wire queries = swap_layout(call.input(0));
  const Attending attending{queries, swap_layout(call.input(1)), swap_layout(call.input(2)),
                            attention_scale(call, queries)};
  if (!call.has("score_mod") && !call.has("prob_mod")) return swap_layout(attending.fused());
  const auto modified = [&](std::string_view modifier, Wire x) {
    const Wires results = call.has(modifier) ? call.inline_subgraph(modifier, {x}) : Wires{x};
    require(results.size() == 1 && results[0].type().is_tensor(), "{} must give one tensor", modifier);
    return results[0];
  };
  const Wire scores = modified("score_mod", cast(attending.scores(), call.dtype("softmax_precision", queries.dtype())));
  return swap_layout(attending.weigh_values(modified("prob_mod", softmax(scores, -1))));
}

Wire lower_rotary_embedding(const Call& call) {
  const Wire x = by_position(call, 0, "num_heads");
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int cache) {
    const Wire all = call.has_input(3) ? gather(call.input(cache), call.input(3), 0) : call.input(cache);
    return slice(all, -1, 0, floor_div(stated != 0 ? Dim(stated) : x.dim(3), 2));
  };
  return laid_out_like(rotate(x, angles(1), angles(2), call.flag("interleaved")), call.input(0));
}

struct UpdateRule {
  bool decays;
  bool corrects;
};

/// Each of the round's invariants is [batch, steps, state heads, rows, columns], and the state [batch, heads, key,
/// value].
Wires linear_attention_step(const Round& round, const UpdateRule& rule, bool keeps_states) {
  const auto now = [&](size_t index) { return gather(round.invariants[index], round.index, 1); };
  const Wire key = now(1);
  Wire value = now(2);
  Wire state = round.states[0];
  if (rule.decays) state = state * now(3);
  if (rule.corrects) value = (value - matmul(key, state)) * now(round.invariants.size() - 1);
  state = state + swap_axes(key, 2, 3) * value;
  return joined({round.condition, state, matmul(now(0), state)}, keeps_states ? Wires{state} : Wires{});
}

Results lower_linear_attention(const Call& call) {
  const auto rule = call.choice<UpdateRule>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"linear", {false, false}}, {"gated", {true, false}}, {"delta", {false, true}}});
  const auto input = [&](int index, int64_t heads) { return split_heads(as_float32(call.input(index)), heads); };
  const int64_t key_heads = call.get<int64_t>("kv_num_heads");
  const int64_t heads = call.integer("v_num_heads", 0) != 0 ? call.get<int64_t>("v_num_heads") : key_heads;
  const Wire keys = repeat_each(input(1, key_heads), 2, floor_div(Dim(heads), key_heads));
  const Wire values = input(2, heads);
  const Wire queries = repeat_each(input(0, call.get<int64_t>("q_num_heads")), 2, floor_div(Dim(heads), key_heads));
  const Dim readers = floor_div(queries.dim(2), heads);
  Wires sequences = {split_axis(queries, 2, {heads, readers}), unsqueeze(keys, {3}), unsqueeze(values, {3})};
  if (rule.decays) sequences.push_back(unsqueeze(exp(input(4, heads)), {4}));
  if (rule.corrects) sequences.push_back(unsqueeze(input(5, call.fixed_dim(5, 2)), {4}));

  const Dim& batch = keys.dim(0);
  const Dim& steps = keys.dim(1);
  const Dims shape = {batch, heads, keys.dim(3), values.dim(3)};
  const Wire initial = call.has_input(3) ? call.input(3) : zeros(call.graph(), call.input(0).dtype(), shape);
  const LoopInputs inputs{.count = call.graph().size(steps), .states = {as_float32(initial)}, .invariants = sequences};
  const Wires results = add_loop(
      call, inputs, [&](const Round& round) { return linear_attention_step(round, rule, call.wants_output(2)); });
  const auto by_batch = [&](Wire stacked, const Dims& item) {
    return swap_axes(reshape(stacked, joined({steps}, item)), 0, 1);
  };
  const Wire y = by_batch(results[1], {batch, queries.dim(2) * values.dim(3)}) * attention_scale(call, queries);
  return {cast_like(y, call.input(0)), cast_like(results[0], initial),
          call.wants_output(2) ? cast_like(by_batch(results[2], shape), initial) : Wire()};
}

}  // namespace

OperatorTable attention_operators() {
  return {
      {"Attention", lower_attention},
      {"LinearAttention", lower_linear_attention},
      {"RotaryEmbedding", in_float32(lower_rotary_embedding)},
      {"ai.onnx.preview.FlexAttention", in_float32(lower_flex_attention)},
  };
}

}  // namespace runnel::onnx

// The attention operators that ONNX Runtime's optimizer and the exporters of language models write.
#include <tuple>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/heads.h"
#include "onnx/operators/quantized.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/splice.h"

namespace runnel::onnx {
namespace {

void refuse_if(bool present, std::string_view feature) {
  if (present) fail(ErrorCode::kUnsupported, "{} is not supported", feature);
}

/// Which keys a padding mask lets be seen. It holds the keys' count for each item, then perhaps their first positions;
/// or it is 0 and 1, by key or by query and key.
Wire unpadded_keys(const Call& call, int input, const Attending& attending) {
  const Wire mask = as_int64(call.input(input));
  refuse_if(mask.rank() < 1 || mask.rank() > 3, "a padding mask of that rank");
  if (mask.rank() > 1) return unsqueeze(greater(mask, 0), mask.rank() == 2 ? Axes{1, 2} : Axes{1});
  const Dim& batch = attending.queries.dim(0);
  const Wire keys = iota(call.graph(), attending.keys.dim(1));
  const Wire bounds = resized(mask, 0, batch * 2);  // Where no first positions are given, they are 0.
  return less(keys, along(slice(bounds, 0, 0, batch), 0, 4)) &
         at_most(along(slice(bounds, 0, batch, batch * 2), 0, 4), keys);
}

/// For Attention and MultiHeadAttention, from two optional inputs.
void hide_keys(const Call& call, Attending& attending, int padding, Wire bias, const Dim& past_length) {
  attending.mask = bias;
  if (call.has_input(padding)) {
    const double penalty = call.real("mask_filter_value", -10000);
    attending.mask =
        add_masks(bias, mask_of(unpadded_keys(call, padding, attending), attending.queries.dtype(), penalty));
  }
  if (call.flag("unidirectional")) attending.offsets = call.graph().size(past_length);
}

/// Like `in_float32`, but a cache keeps its type, so that it can grow in place. `lower` finds it in `stored`.
Lowering in_float32_but_cache(Results (*lower)(const Call& call, const Call& stored)) {
  return
      [lower](const Call& stored) { return in_float32([&](const Call& call) { return lower(call, stored); })(stored); };
}

/// Self-attention on [batch, positions, queries + keys + values], with keys and values cached in one tensor.
Results attend_to_projection(const Call& call, Wire projected, int padding, Wire past, Wire bias) {
  refuse_if(call.flag("do_rotary"), "do_rotary");
  refuse_if(call.flag("past_present_share_buffer"), "past_present_share_buffer");
  const Dims sizes = dims_of(call.integers("qkv_hidden_sizes"));
  Wires parts = sizes.size() == 3 ? split_by_sizes(projected, -1, sizes) : split_evenly(projected, -1, 3);
  for (Wire& part : parts) part = split_heads(part, call.get<int64_t>("num_heads"));
  Wire present = past || call.wants_output(1) ? stack({swap_layout(parts[1]), swap_layout(parts[2])}, 0) : Wire();
  if (past) {
    expect_rank(past, 5, "the past");
    present = concat({past, cast_like(present, past)}, 3);
    for (const int i : {0, 1}) parts[1 + i] = swap_layout(element(present, i));
  }
  Attending attending{parts[0], parts[1], parts[2], attention_scale(call, parts[0])};
  hide_keys(call, attending, padding, bias, past ? past.dim(3) : Dim(0));
  return {join_heads(attending.fused()), present};
}

Results lower_attention(const Call& call, const Call& stored) {
  const Wire projected = biased(matmul(call.input(0), call.input(1)), call.optional_input(2));
  return attend_to_projection(call, projected, 3, stored.optional_input(4), call.optional_input(5));
}

Results lower_qattention(const Call& call) {
  const Wire projected = real_product(Quantized::of(call.input(0), call.input(3), call.optional_input(6), -2),
                                      Quantized::of(call.input(1), call.input(4), call.optional_input(7), -1));
  return attend_to_projection(call, projected + call.input(2), 5, call.optional_input(8), {});
}

/// The queries, keys and values of MultiHeadAttention, by position and with their biases.
Wires separate_heads(const Call& call) {
  const int64_t heads = call.get<int64_t>("num_heads");
  const auto unpack = [](Wire packed, int index) { return element(packed, index, 3); };
  const auto own = [&](int input) {
    return call.input(input).rank() == 4 ? swap_layout(call.input(input)) : split_heads(call.input(input), heads);
  };
  Wires parts;
  if (call.input(0).rank() == 5) {
    parts = {unpack(call.input(0), 0), unpack(call.input(0), 1), unpack(call.input(0), 2)};
  } else if (call.input(1).rank() == 5) {
    parts = {own(0), unpack(call.input(1), 0), unpack(call.input(1), 1)};
  } else {
    parts = {own(0), own(1), own(2)};
  }
  if (!call.has_input(3)) return parts;
  Dims sizes;
  for (const Wire& part : parts) sizes.push_back(part.dim(2) * part.dim(3));
  const Wires biases = split_by_sizes(call.input(3), 0, sizes);
  // Keys and values that come by head are a cache, and have had their biases.
  const size_t unbiased = call.has_input(1) && call.input(1).rank() == 4 ? 1 : 3;
  for (size_t i = 0; i < unbiased; ++i) parts[i] = parts[i] + reshape(biases[i], dims(parts[i], 2, 4));
  return parts;
}

Results lower_multi_head_attention(const Call& call, const Call& stored) {
  refuse_if(call.has_input(8) || call.has_input(9), "a shared or indirect cache");
  const Wires parts = separate_heads(call);
  Attending attending{parts[0], after_past(stored.optional_input(6), parts[1]),
                      after_past(stored.optional_input(7), parts[2]), attention_scale(call, parts[0])};
  hide_keys(call, attending, 4, call.optional_input(5), attending.keys.dim(1) - parts[1].dim(1));
  return {join_heads(attending.fused()), swap_layout(attending.keys), swap_layout(attending.values),
          call.wants_output(3) ? attending.masked(attending.scores()) : Wire()};
}

/// The positions [batch, count] that `ids` gives: each of them, or just the first.
Wire token_positions(Wire ids, const Dim& count) {
  const Wire steps = iota(ids.graph(), count);
  if (ids.rank() != 2) return along(ids, 0, 2) + steps;
  if (ids.dim(1) == count) return ids;
  return ids + steps * size_like(ids, min(count - ids.dim(1), 1));  // No steps, if the ids turn out to be all there.
}

/// Unless the node says otherwise, each head has as many pairs as the cache has angles.
int64_t rotated_head_count(const Call& call) {
  if (const int64_t stated = call.integer("num_heads", 0); stated != 0) return stated;
  return call.fixed_dim(0, 2) / (2 * checked_count(call.fixed_dim(2, 1), "the cache's width"));
}

Wire lower_rotary_embedding(const Call& call) {
  const Wire x = call.input(0);
  expect_rank_at_least(x, 3, "the input");
  const Wire heads = x.rank() == 4 ? swap_layout(x) : split_heads(x, rotated_head_count(call));
  const Wire places = token_positions(call.input(1), heads.dim(1));
  const int64_t width = call.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int cache) {
    return slice(gather(call.input(cache), places, 0), 2, 0, floor_div(width != 0 ? Dim(width) : heads.dim(3), 2));
  };
  const Wire y = rotate(heads, angles(2), angles(3), call.flag("interleaved"));
  return x.rank() == 4 ? swap_layout(y) : join_heads(y);
}

class GroupQueryAttention {
 public:
  GroupQueryAttention(const Call& call, const Call& stored) : call_(call), stored_(stored), graph_(call.graph()) {
    refuse_if(call.has_input(kKeyScale) || call.has_input(kValueScale), "a quantized cache");
    refuse_if(call.has_input(kQueryLengths), "query_seqlens");
    refuse_if(call.flag("sliding_window_cache"), "sliding_window_cache");
    expect_rank(call.input(kQueries), 3, "the queries");
    const Wire count = graph_.size(call.input(kQueries).dim(1));
    lengths_ = flatten(as_int64(call.input(kLastPositions))) + 1;
    // A first prompt is padded on the right, and has nothing before it whatever the cache's size.
    is_first_ = equal(as_int64(as_scalar(call.input(kTotalLength))), count);
    offsets_ = select(~is_first_, lengths_ - count, 0);
  }

  Results lower() const {
    const Wires parts = rotated(normalized(separate()));
    const Wire keys = updated_cache(kPastKeys, parts[1]);
    const Wire values = updated_cache(kPastValues, parts[2]);
    Attending attending{parts[0], swap_layout(keys), swap_layout(values), attention_scale(call_, parts[0])};
    hide_keys(attending);
    const double cap = call_.real("softcap", 0);
    const bool has_sink = call_.has_input(kSinks) || call_.integer("smooth_softmax", 0) > 0;
    if (cap <= 0 && !has_sink) return {join_heads(attending.fused()), keys, values};

    const Wire scores = attending.masked(soft_cap(attending.scores(), cap));
    return {join_heads(attending.weigh_values(has_sink ? softmax_with_sink(scores) : Attending::probabilities(scores))),
            keys, values};
  }

 private:
  enum Input : uint8_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastPositions,
    kTotalLength,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths,
  };

  Wires separate() const {
    const int64_t heads = checked_count(call_.get<int64_t>("num_heads"), "the number of heads");
    const int64_t key_heads = checked_count(call_.get<int64_t>("kv_num_heads"), "the number of heads");
    if (!call_.has_input(kKeys)) {
      return split_by_sizes(split_heads(call_.input(kQueries), heads + 2 * key_heads), 2,
                            {heads, key_heads, key_heads});
    }
    return {split_heads(call_.input(kQueries), heads), split_heads(call_.input(kKeys), key_heads),
            split_heads(call_.input(kValues), key_heads)};
  }

  Wires normalized(Wires parts) const {
    const double shared_epsilon = call_.real("qk_norm_epsilon", 1e-6F);
    for (const auto& [part, weights, epsilon] :
         {std::tuple(0, kQueryNorm, "q_norm_epsilon"), {1, kKeyNorm, "k_norm_epsilon"}}) {
      if (!call_.has_input(weights)) continue;
      parts[part] =
          emit(Normalize{call_.real(epsilon, shared_epsilon), /*centre=*/false}, {parts[part]}) * call_.input(weights);
    }
    return parts;
  }

  /// Of the new tokens within the cache, as [batch, tokens].
  Wire places() const { return token_positions(offsets_, call_.input(kQueries).dim(1)); }

  /// For a first prompt only the first counts, and the others follow on from it.
  Wire stated_positions(const Dim& count) const {
    const Wire ids = call_.input(kPositions);
    return select(is_first_, token_positions(element(flatten(ids), 0), count), token_positions(ids, count));
  }

  Wires rotated(Wires parts) const {
    if (!call_.flag("do_rotary")) return parts;
    const Wire at = call_.has_input(kPositions) ? stated_positions(parts[0].dim(1)) : places();
    for (const int i : {0, 1}) {
      parts[i] = rotate(parts[i], gather(call_.input(kCosines), at, 0), gather(call_.input(kSines), at, 0),
                        call_.flag("rotary_interleaved"));
    }
    return parts;
  }

  /// By head. The cache either has room for the new tokens already, or grows to the total length.
  Wire updated_cache(Input past, Wire fresh) const {
    const Wire update = swap_layout(fresh);
    if (!call_.has_input(past)) return update;
    const Wire cache = stored_.input(past);
    expect_rank(cache, 4, "the cache");
    return emit(Splice{}, {cache, cast_like(update, cache), broadcast_to(offsets_, {update.dim(0)}),
                           graph_.size(as_size(call_.input(kTotalLength)))});
  }

  void hide_keys(Attending& attending) const {
    if (call_.has_input(kBias)) attending.mask = resized(call_.input(kBias), -1, attending.keys.dim(1));
    const int64_t window = call_.integer("local_window_size", -1);
    if (call_.flag("causal", true)) {
      attending.offsets = offsets_;
      if (window >= 0) attending.window = window;
      return;
    }
    Wire visible = less(iota(graph_, attending.keys.dim(1)), along(lengths_, 0, 4));
    if (window >= 0) {
      visible = visible & less(distances(attending.queries, attending.keys, offsets_), graph_.size(window));
    }
    attending.mask = add_masks(attending.mask, mask_of(visible, attending.queries.dtype()));
  }

  /// Each head has one more score, for a key whose value is zero.
  Wire softmax_with_sink(Wire scores) const {
    const Wire sinks = call_.has_input(kSinks) ? along(call_.input(kSinks), 1, 4) : scalar_like(scores, 0);
    return slice(softmax(concat({scores, broadcast_to(sinks, joined(dims(scores, 0, 3), {1}))}, 3), 3), 3, 0,
                 scores.dim(3));
  }

  const Call& call_;
  const Call& stored_;
  Graph& graph_;
  Wire is_first_;
  Wire lengths_;  // For each item of the batch, its tokens with the new ones,
  Wire offsets_;  // and without.
};

}  // namespace

OperatorTable microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", in_float32_but_cache(lower_attention)},
      {"com.microsoft.GroupQueryAttention", in_float32_but_cache([](const Call& call, const Call& stored) {
         return GroupQueryAttention(call, stored).lower();
       })},
      {"com.microsoft.MultiHeadAttention", in_float32_but_cache(lower_multi_head_attention)},
      {"com.microsoft.QAttention", lower_qattention},
      {"com.microsoft.RotaryEmbedding", in_float32(lower_rotary_embedding)},
  };
}

}  // namespace runnel::onnx

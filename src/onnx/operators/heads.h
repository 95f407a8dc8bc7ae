// What the spellings of attention share. "By position" is [batch, positions, heads, depth], as the core has it, and
// "by head" is [batch, heads, positions, depth]. Scores and masks are [batch, heads, query positions, key positions].
#pragma once

#include <cmath>

#include "onnx/call.h"
#include "ops/attention.h"

namespace runnel::onnx {

/// From [batch, positions, heads * depth] to by position.
Wire split_heads(Wire x, int64_t heads);
inline Wire join_heads(Wire x) { return reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)}); }
/// From either layout to the other.
Wire swap_layout(Wire x);

/// Keys or values by position, after those of a cache by head, which may be null and whose type they take.
Wire after_past(Wire past, Wire x);

/// The node's scale, or if that is 0 or missing, one over the root of the queries' depth. They come from input 0.
double attention_scale(const Call& call, Wire queries);

/// A mask to add to scores: 0 where `allowed`, and `penalty` elsewhere.
Wire mask_of(Wire allowed, DType dtype, double penalty = -HUGE_VAL);

/// The sum of two masks, either of which may be null.
Wire add_masks(Wire a, Wire b);

/// How far each query lies after each key, when `offset` keys come before the first query. That is a scalar, or has a
/// value for each item of the batch.
Wire distances(Wire queries, Wire keys, Wire offset);

/// Attention, on tensors by position.
struct Attending {
  Wire queries;
  Wire keys;
  Wire values;
  double scale;
  Wire mask{};
  /// The keys before the first query, if it is causal: a scalar, or a vector along the batch.
  Wire offsets{};
  int64_t window = Attention::kEndless;

  /// As the core's fused operator.
  Wire fused() const;

  // The steps, for attention that changes or gives out what lies between them.
  Wire scores() const;
  /// Adds the mask, and hides what the offsets do.
  Wire masked(Wire scores) const;
  /// A row that is masked throughout gives zeros.
  static Wire probabilities(Wire scores);
  Wire weigh_values(Wire probabilities) const;
};

/// Bounds the scores smoothly, unless `cap` is 0.
Wire soft_cap(Wire scores, double cap);

/// Turns pairs among the first elements of each head of `x`, which is by position. `cos` and `sin` are [batch,
/// positions, pairs]. A pair is two neighbours if `interleaved`, and else one element from each half.
Wire rotate(Wire x, Wire cos, Wire sin, bool interleaved);

}  // namespace runnel::onnx

#include "ops/attention.h"

#include <algorithm>
#include <array>

#include "base/elements.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/views.h"
#include "rewrite/pattern.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

/// Takes any factors that are known numbers off a wire, and multiplies `scale` by them.
Wire without_scale(Wire wire, double& scale) {
  static const Pattern kX;
  static const Pattern kFactor = any_scalar();
  static const Pattern kDivisor = any_scalar();
  static const Pattern kScaled = Pattern::any_of({kX * kFactor, kX / kDivisor});
  while (true) {
    const Match m(kScaled, wire);
    if (!m || m[kX].rank() != wire.rank()) return wire;
    scale *= m[kFactor] ? *m[kFactor].scalar() : 1 / *m[kDivisor].scalar();
    wire = m[kX];
  }
}

struct Scores {
  Wire product;
  Wire mask;
  double scale = 1;
};

/// Takes a `masked_fill` off the scores, and adds it to their mask. The fill must be so low that adding any score to it
/// changes nothing.
Wire without_fill(Wire scores, Wire& mask) {
  constexpr double kAbsorbing = -1e30;
  if (scores.op<Select>() == nullptr || scores.uses() != 1) return scores;
  for (const int filled : {1, 2}) {
    const Wire kept = scores.operand(3 - filled);
    if (!(scores.operand(filled).scalar().value_or(0) <= kAbsorbing) || kept.rank() != scores.rank()) continue;
    Wires inputs = scores.producer()->inputs;
    inputs[3 - filled] = scalar_like(kept, 0);
    mask = mask ? emit(Select{}, inputs) + mask : emit(Select{}, inputs);
    return kept;
  }
  return scores;
}

/// Splits `scale * (Q K') + mask`.
std::optional<Scores> split_scores(Wire scores) {
  const auto attempt = [](Wire filled, Wire mask) -> std::optional<Scores> {
    Scores split{{}, mask};
    const Wire scaled_product = without_fill(filled, split.mask);
    split.product = without_scale(scaled_product, split.scale);
    const bool fits = split.product.op<MatMul>() != nullptr && split.product.uses() == 1 && scaled_product.uses() == 1;
    return fits ? std::optional(split) : std::nullopt;
  };
  if (!is_result_of(scores, BinaryKind::kAdd)) return attempt(scores, {});
  if (scores.uses() != 1) return std::nullopt;
  const std::optional<Scores> first = attempt(scores.operand(0), scores.operand(1));
  return first ? first : attempt(scores.operand(1), scores.operand(0));
}

/// Whether a mask leaves the heads and positions of the scores as they are.
bool fits_within(Wire mask, Wire product) {
  if (mask.rank() > product.rank()) return false;
  for (int axis = -1; axis >= -std::min(mask.rank(), 3); --axis) {
    if (product.dim(axis) == 1 && mask.dim(axis) != 1) return false;
  }
  return true;
}

/// PyTorch follows its softmax with `where(isnan(p), 0, p)`, for the queries whose keys are all masked.
Wire without_nan_guard(Wire weights) {
  if (weights.op<Select>() == nullptr || weights.uses() != 1 || weights.operand(1).scalar() != 0.0) return weights;
  const Wire test = weights.operand(0);
  const Wire plain = weights.operand(2);
  const bool is_guard = is_result_of(test, UnaryKind::kIsNan) && test.operand(0) == plain && test.uses() == 1;
  return is_guard && plain.rank() == weights.rank() ? plain : weights;
}

Wire recognise_attention(const MatMul& /*op*/, const Node& node) {
  const Wire weights = without_nan_guard(node.input(0));
  const bool is_guarded = weights != node.input(0);
  const int rank = weights.rank();
  if (rank < 3 || rank > 4 || weights.op<Softmax>() == nullptr || weights.uses() != (is_guarded ? 2 : 1)) return {};
  if (*weights.op<Softmax>() != Softmax{.axis = rank - 1}) return {};
  std::optional<Scores> scores = split_scores(weights.operand(0));
  if (!scores || (scores->mask && !fits_within(scores->mask, scores->product))) return {};

  const Wire queries = without_scale(scores->product.operand(0), scores->scale);
  Wire keys = without_scale(scores->product.operand(1), scores->scale);
  if (const auto* op = keys.op<Transpose>()) keys = transpose(without_scale(keys.operand(0), scores->scale), op->order);
  const Wire values = node.input(1);
  if (queries.rank() != rank || keys.rank() != rank || values.rank() != rank) return {};
  // Where the counts of heads are not provably equal, they broadcast as the products did. One key head serves all.
  const Dim heads = rank == 4 ? broadcast(queries.dim(1), broadcast(keys.dim(1), values.dim(1))) : Dim(1);
  if (heads.is_unknown()) return {};
  const Dim key_heads = keys.dim(1) == 1 && values.dim(1) == 1 ? 1 : heads;

  // With three axes, the first is the batch and there is one head.
  const auto with_heads = [&](Wire x) { return rank == 3 ? unsqueeze(with_rank(x, 3), {1}) : with_rank(x, 4); };
  const auto arranged = [&](Wire x, const Dim& count, const Axes& order) {
    const bool has_them = rank == 3 || x.dim(1) == count;
    return transpose(has_them ? with_heads(x) : broadcast_to(x, {1, count, 1, 1}), order);
  };
  const Wire result =
      emit(Attention{scores->scale, is_guarded},
           {arranged(queries, heads, {0, 2, 1, 3}), arranged(keys, key_heads, {0, 3, 1, 2}),
            arranged(values, key_heads, {0, 2, 1, 3}), scores->mask ? with_heads(scores->mask) : Wire()});
  return rank == 3 ? squeeze(result, {2}) : transpose(result, {0, 2, 1, 3});
}

/// Where each slice along `axis` comes several times in a row, as exporters write grouped heads, the tensor that has
/// each once. Else null.
Wire without_repeats(Wire x, int axis) {
  if (const auto* op = x.op<Transpose>(); op != nullptr || x.op<Cast>() != nullptr) {
    const Wire once = without_repeats(x.operand(0), op != nullptr ? op->order[axis] : axis);
    return once ? emit(x.producer()->op, {once}) : Wire();
  }
  if (x.op<Reshape>() == nullptr || x.operand(0).op<Broadcast>() == nullptr) return {};
  const Wire repeated = x.operand(0);
  const Wire source = repeated.operand(0);
  if (repeated.rank() != x.rank() + 1 || source.rank() != repeated.rank()) return {};

  if (source.dim(axis + 1) != 1 || x.dim(axis) != repeated.dim(axis) * repeated.dim(axis + 1)) return {};

  // Exporters shape the values by the keys' sizes. A reshape keeps the count, so if no other axis can grow in it, none
  // shrinks either.
  Dims before = repeated.shape();
  before.erase(before.begin() + axis + 1);
  Dims after = x.shape();
  after[axis] = before[axis];
  const auto cannot_grow = [](const Dim& from, const Dim& to) {
    return broadcast(from, to) == from && (from == to || !from.is_constant());
  };
  if (!std::ranges::equal(before, after, cannot_grow)) return {};
  return reshape(broadcast_to(squeeze(source, {axis + 1}), before), after);
}

Wire share_repeated_heads(const Attention& op, const Node& node) {
  Wires inputs = node.inputs;
  for (const int input : {Attention::kKeys, Attention::kValues}) {
    inputs[input] = without_repeats(inputs[input], 2);
    if (!inputs[input]) return {};
  }
  return inputs[Attention::kKeys].dim(2) == inputs[Attention::kValues].dim(2) ? emit(op, inputs) : Wire();
}

/// Each layer slices the same booleans and turns them into a mask. The other way round, one mask serves them all.
Wire share_mask(const Attention& op, const Node& node) {
  const Wire mask = node.input(Attention::kMask);
  if (!mask || mask.op<Select>() == nullptr || !mask.operand(1).scalar() || !mask.operand(2).scalar()) return {};
  const Wire part = mask.operand(0);
  if (part.op<Slice>() == nullptr || part.operand(0).is_constant() || part.rank() != mask.rank()) return {};
  Wires inputs = node.inputs;
  const Wire whole = select(part.operand(0), mask.operand(1), mask.operand(2));
  inputs[Attention::kMask] = emit(part.producer()->op, {whole, part.operand(1), part.operand(2)});
  return emit(op, inputs);
}

/// Whether a slice of the last axis is its first or its second half.
bool is_half_of_axis(Wire part, int64_t which) {
  const Dim& size = part.dim(-1);
  return size.is_constant() && size * 2 == part.operand(0).dim(-1) &&
         part.operand(1).type().contents == Dims{size * which};
}

/// In `x * cos + concat(-second half, first half) * sin`, the swapped halves are a view, and the sign can go to the
/// sines, which all layers share. What remains is one elementwise pass.
Rule rotate_through_view() {
  const Pattern x([](Wire wire) { return is_float(wire.dtype()) && wire.rank() > 0 && wire.rank() < kMaxRank; });
  const Pattern cos;
  const Pattern sin;
  const auto slices_last_axis = [](Wire wire) {
    return wire.op<Slice>() && *wire.op<Slice>() == Slice{wire.rank() - 1};
  };
  const Pattern first(slices_last_axis, {x});
  const Pattern second(slices_last_axis, {x});
  const auto joins_two_on_last_axis = [](Wire wire) {
    return wire.op<Concat>() && wire.op<Concat>()->axis == wire.rank() - 1 && wire.producer()->inputs.size() == 2;
  };
  const Pattern turned(joins_two_on_last_axis, {unary(UnaryKind::kNegate, second), first});
  return rule("rotate-through-view", x * cos + turned * sin, [=](const Match& m) {
    const auto is_as_wide = [&](Wire wire) {
      return wire.rank() > 0 && wire.rank() < kMaxRank && wire.dim(-1) == m[x].dim(-1);
    };
    if (!is_half_of_axis(m[first], 0) || !is_half_of_axis(m[second], 1) || !is_as_wide(m[cos]) || !is_as_wide(m[sin])) {
      return Wire();
    }
    const auto in_halves = [&](Wire wire) {
      Dims shape = wire.shape();
      shape.back() = 2;
      shape.push_back(m[first].dim(-1));
      return reshape(wire, shape);
    };
    const Wire halves = in_halves(m[x]);
    const Wire straight = halves * in_halves(m[cos]);
    const Wire swapped = slice(halves, -2, -1, -INT64_MAX, -1);
    const Wire signs = halves.graph().constant(tensor_of<double>(halves.dtype(), {2, 1}, {-1, 1}));
    const Wire y = straight + swapped * (in_halves(m[sin]) * signs);
    Dims shape(y.shape().begin(), y.shape().end() - 1);
    shape.back() = m[x].dim(-1);
    return reshape(y, shape);
  });
}

/// `x @ weights + bias`, cut into heads, that nothing else uses.
struct Projection {
  Wire x;
  Wire weights;
  Wire bias;
};

std::optional<Projection> as_projection(Wire heads) {
  static const Pattern kX;
  static const Pattern kWeights([](Wire wire) { return wire.is_constant() && wire.rank() == 2; });
  static const Pattern kBias([](Wire wire) { return wire.is_constant() && wire.rank() == 1; });
  static const Pattern kProduct([](Wire wire) { return wire.op<MatMul>() && wire.uses() == 1; }, {kX, kWeights});
  static const Pattern kFormula = Pattern::any_of({kProduct + kBias, kProduct});
  if (heads.op<Reshape>() == nullptr || heads.uses() != 1 || heads.operand(0).uses() != 1) return std::nullopt;
  const Match m(kFormula, heads.operand(0));
  if (!m || (m[kBias] && m[kBias].dim(0) != m[kWeights].dim(1))) return std::nullopt;
  return Projection{m[kX], m[kWeights],
                    m[kBias] ? m[kBias] : broadcast_to(scalar_like(heads, 0), {m[kWeights].dim(1)})};
}

/// Queries, keys and values made from one input become one wider product, of which attention reads slices.
Wire merge_projections(const Attention& op, const Node& node) {
  const std::optional<Projection> values = as_projection(node.input(Attention::kValues));
  if (!values) return {};
  std::vector<int> members;
  Wires weights;
  Wires biases;
  for (const int input : {Attention::kQueries, Attention::kKeys, Attention::kValues}) {
    const std::optional<Projection> projection = as_projection(node.input(input));
    if (!projection || projection->x != values->x) continue;
    members.push_back(input);
    weights.push_back(projection->weights);
    biases.push_back(projection->bias);
  }
  if (members.size() < 2) return {};

  const Wire all = matmul(values->x, concat(weights, 1)) + concat(biases, 0);
  Wires inputs = node.inputs;
  Dim first = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    Wire& heads = inputs[members[i]];
    heads = emit(heads.producer()->op, {slice(all, -1, first, first + weights[i].dim(1)), heads.operand(1)});
    first = first + weights[i].dim(1);
  }
  return emit(op, inputs);
}

}  // namespace

Rules attention_rules() {
  return {rule("attention", recognise_attention), rule("share-repeated-heads", share_repeated_heads),
          rule("share-mask", share_mask), rotate_through_view(), rule("merge-projections", merge_projections)};
}

}  // namespace runnel

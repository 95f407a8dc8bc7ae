#include "ops/attention.h"

#include <algorithm>
#include <array>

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

/// Splits `scale * (Q K') + mask`.
std::optional<Scores> split_scores(Wire scores) {
  const auto attempt = [](Wire scaled_product, Wire mask) -> std::optional<Scores> {
    Scores split{{}, mask};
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
  for (const Wire operand : {queries, keys, values}) {
    if (operand.rank() != rank || (rank == 4 && operand.dim(1) != queries.dim(1))) return {};
  }

  // With three axes, the first is the batch and there is one head.
  const auto with_heads = [&](Wire x) { return rank == 3 ? unsqueeze(with_rank(x, 3), {1}) : with_rank(x, 4); };
  const Wire result =
      emit(Attention{scores->scale, is_guarded},
           {transpose(with_heads(queries), {0, 2, 1, 3}), transpose(with_heads(keys), {0, 3, 1, 2}),
            transpose(with_heads(values), {0, 2, 1, 3}), scores->mask ? with_heads(scores->mask) : Wire()});
  return rank == 3 ? squeeze(result, {2}) : transpose(result, {0, 2, 1, 3});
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
  return {rule("attention", recognise_attention), rule("merge-projections", merge_projections)};
}

}  // namespace runnel

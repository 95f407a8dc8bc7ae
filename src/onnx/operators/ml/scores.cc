#include "onnx/operators/ml/scores.h"

#include <cmath>
#include <numbers>

#include "onnx/formulas.h"
#include "ops/normalize.h"
#include "ops/search.h"

namespace runnel::onnx {
namespace {

/// With Winitzki's approximation of the inverse error function, as in the standard's own evaluator.
Wire probit(Wire probability) {
  constexpr double kA = 0.147;
  const Wire x = probability * 2 - 1;
  const Wire logarithm = log((1 - x) * (x + 1));
  const Wire middle = logarithm / 2 + 2 / (std::numbers::pi * kA);
  return unary(UnaryKind::kSign, x) * sqrt(sqrt(middle * middle - logarithm / kA) - middle) * std::numbers::sqrt2;
}

/// Scores of zero stay zero.
Wire softmax_of_nonzero(Wire scores) {
  const Wire counts = greater(abs(scores), 1e-7);
  return select(counts, softmax(select(counts, scores, -HUGE_VAL), -1), 0);
}

}  // namespace

PostTransform post_transform_of(const Call& call) {
  using enum PostTransform;
  return call.choice<PostTransform>("post_transform", {{"NONE", kNone},
                                                       {"SOFTMAX", kSoftmax},
                                                       {"LOGISTIC", kLogistic},
                                                       {"SOFTMAX_ZERO", kSoftmaxZero},
                                                       {"PROBIT", kProbit}});
}

Wire transformed(Wire scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::kSoftmax: return softmax(scores, -1);
    case PostTransform::kLogistic: return sigmoid(scores);
    case PostTransform::kSoftmaxZero: return softmax_of_nonzero(scores);
    case PostTransform::kProbit: return probit(scores);
    case PostTransform::kNone: break;
  }
  return scores;
}

Wire feature_rows(const Call& call) {
  const Wire rows = with_rank(call.input(0), 2);
  expect_rank(rows, 2, "the input");
  return rows;
}

Tensor first_present(const Call& call, std::initializer_list<std::string_view> attributes) {
  for (const std::string_view attribute : attributes) {
    if (!call.has(attribute)) continue;
    const Tensor found = call.tensor(attribute);
    if (found.size() > 0) return found.reshaped({found.size()});
  }
  fail(ErrorCode::kInvalidArgument, "it needs one of the attributes {}", join(attributes));
}

Wire class_labels(const Call& call) {
  return call.graph().constant(first_present(call, {"classlabels_strings", "classlabels_int64s", "classlabels_ints"}));
}

Wire best_labels(const Call& call, Wire scores) {
  return gather(class_labels(call), flatten(arg_extreme(scores, 1)), 0);
}

}  // namespace runnel::onnx

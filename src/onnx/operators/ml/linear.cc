// Linear models and support vector machines.
#include <numeric>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/ml/scores.h"
#include "ops/couple.h"
#include "ops/matmul.h"

namespace runnel::onnx {
namespace {

Wire list(const Call& call, std::string_view attribute) { return real_list(call.graph(), call.reals(attribute)); }

Wire matrix(const Call& call, std::string_view attribute, const Dim& rows) {
  const Wire values = list(call, attribute);
  return reshape(values, {rows, floor_div(values.dim(0), rows)});
}

Wire features(const Call& call) { return as_float32(feature_rows(call)); }

/// The product of each row of the input with each row of `rows`.
Wire products(const Call& call, Wire rows) { return matmul(features(call), swap_axes(rows, 0, 1)); }

Wire linear_scores(const Call& call, const Dim& count) {
  const Wire scores = products(call, matrix(call, "coefficients", count));
  return call.reals("intercepts").empty() ? scores : scores + list(call, "intercepts");
}

Wire both_classes(Wire margin) { return concat({-margin, margin}, 1); }

Wire lower_linear_regressor(const Call& call) {
  return transformed(linear_scores(call, checked_count(call.integer("targets", 1), "the number of targets")),
                     post_transform_of(call));
}

Results lower_linear_classifier(const Call& call) {
  const Dim count = floor_div(list(call, "coefficients").dim(0), call.fixed_dim(0, -1));
  Wire scores = linear_scores(call, count);
  if (count == 1 && class_labels(call).dim(0) == 2) scores = both_classes(scores);
  return {best_labels(call, scores), transformed(scores, post_transform_of(call))};
}

/// The kernel function of each row of the input and each support vector.
Wire kernel_values(const Call& call, int64_t count) {
  enum class Kernel : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };
  const auto kernel = call.choice<Kernel>("kernel_type", {{"LINEAR", Kernel::kLinear},
                                                          {"POLY", Kernel::kPolynomial},
                                                          {"RBF", Kernel::kRadial},
                                                          {"SIGMOID", Kernel::kSigmoid}});
  std::vector<double> parameters = call.reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const Wire vectors = matrix(call, "support_vectors", count);
  switch (kernel) {
    case Kernel::kLinear: return products(call, vectors);
    case Kernel::kPolynomial: return power(products(call, vectors) * gamma + parameters[1], parameters[2]);
    case Kernel::kSigmoid: return tanh(products(call, vectors) * gamma + parameters[1]);
    case Kernel::kRadial: break;
  }
  // The squares cancel, so they need more than float32.
  const Wire x = cast(features(call), DType::kFloat64);
  const Wire v = swap_axes(cast_like(vectors, x), 0, 1);
  return as_float32(exp((sum(x * x, {1}) + sum(v * v, {0}) - matmul(x, v) * 2) * -gamma));
}

Wire lower_svm_regressor(const Call& call) {
  const int64_t count = call.integer("n_supports", 0);
  const Wire terms = count > 0 ? kernel_values(call, count) : features(call);
  const Wire y = matmul(terms, along(list(call, "coefficients"), 0, 2)) + list(call, "rho");
  return call.flag("one_class") ? select(greater(y, 0), scalar_like(y, 1), -1)
                                : transformed(y, post_transform_of(call));
}

/// There is a classifier for each pair of classes i < j, and it favours i where its decision is positive.
struct Contests {
  Wire decisions;
  Wire votes;
};

Contests hold_contests(const Call& call, const std::vector<int64_t>& vectors_per_class) {
  Graph& graph = call.graph();
  const int64_t classes = std::ssize(vectors_per_class);
  const int64_t pairs = classes * (classes - 1) / 2;
  require(pairs >= 1 && list(call, "rho").dim(0) == pairs, "rho must have a value for each pair of classes");
  const int64_t count = std::accumulate(vectors_per_class.begin(), vectors_per_class.end(), int64_t{0}, checked_add);
  const Wires kernels = split_by_sizes(kernel_values(call, count), 1, dims_of(vectors_per_class));
  const Wires weights =
      split_by_sizes(swap_axes(matrix(call, "coefficients", classes - 1), 0, 1), 0, dims_of(vectors_per_class));
  // What each class's vectors add in its contest with each of the others.
  Wires shares;
  for (int64_t i = 0; i < classes; ++i) shares.push_back(matmul(kernels[i], weights[i]));

  std::vector<int64_t> first_shares;
  std::vector<int64_t> second_shares;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      first_shares.push_back(i * (classes - 1) + j - 1);
      second_shares.push_back(j * (classes - 1) + i);
    }
  }
  const Wire first = integer_list(graph, first_shares);
  const Wire second = integer_list(graph, second_shares);
  const Wire all = concat(shares, 1);
  const Wire decisions = gather(all, first, 1) + gather(all, second, 1) + list(call, "rho");
  const Wire winners = select(greater(decisions, 0), first, second) / graph.size(classes - 1);
  return {decisions, squeeze(sum(as_int64(equal(unsqueeze(winners, {2}), iota(graph, classes))), {1}), {1})};
}

Results lower_svm_classifier(const Call& call) {
  const std::vector<int64_t> vectors_per_class = call.integers("vectors_per_class");
  if (vectors_per_class.empty()) {
    const Wire scores =
        products(call, matrix(call, "coefficients", class_labels(call).dim(0))) + element(list(call, "rho"), 0);
    return {best_labels(call, scores), transformed(scores, post_transform_of(call))};
  }
  const auto [decisions, votes] = hold_contests(call, vectors_per_class);
  Wire scores = decisions.dim(1) == 1 ? both_classes(decisions) : decisions;
  if (!call.reals("prob_a").empty()) {
    constexpr double kLeastProbability = 1e-7;
    const Wire wins = sigmoid(-(decisions * list(call, "prob_a") + list(call, "prob_b")));
    scores = emit(CoupleProbabilities{std::ssize(vectors_per_class)},
                  {clamp(wins, kLeastProbability, 1 - kLeastProbability)});
  }
  return {best_labels(call, votes), transformed(scores, post_transform_of(call))};
}

}  // namespace

OperatorTable ml_linear_operators() {
  return {
      {"ai.onnx.ml.LinearClassifier", lower_linear_classifier},
      {"ai.onnx.ml.LinearRegressor", lower_linear_regressor},
      {"ai.onnx.ml.SVMClassifier", lower_svm_classifier},
      {"ai.onnx.ml.SVMRegressor", lower_svm_regressor},
  };
}

}  // namespace runnel::onnx

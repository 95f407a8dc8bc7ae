// Losses and optimizers.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/indexing.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

Wire negative_log_likelihood(const Call& call, Wire log_probabilities) {
  expect_rank_at_least(log_probabilities, 2, "the input");
  Graph& graph = call.graph();
  Wire labels = as_int64(call.input(1));
  Wire counted = graph.scalar(DType::kBool, 1);
  if (call.has("ignore_index")) {
    counted = ~equal(labels, graph.size(call.get<int64_t>("ignore_index")));
    labels = select(counted, labels, 0);
  }
  const Wire picked = squeeze(emit(GatherAt{elements_along(1)}, {log_probabilities, unsqueeze(labels, {1})}), {1});
  const Wire weights =
      call.has_input(2) ? gather(call.input(2), labels, 0) : broadcast_to(scalar_like(picked, 1), labels.shape());
  const Wire losses = select(counted, -picked * weights, 0);

  enum class Reduction : uint8_t { kMean, kSum, kNone };
  const auto total = [](Wire x) { return as_scalar(sum(x, identity_order(x.rank()))); };
  switch (call.choice<Reduction>("reduction",
                                 {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}, {"none", Reduction::kNone}})) {
    case Reduction::kMean: return total(losses) / total(select(counted, weights, 0));
    case Reduction::kSum: return total(losses);
    case Reduction::kNone: break;
  }
  return losses;
}

Results lower_softmax_cross_entropy_loss(const Call& call) {
  const Wire log_probabilities = softmax(call.input(0), 1, /*logarithm=*/true);
  return {negative_log_likelihood(call, log_probabilities), log_probabilities};
}

/// What an optimizer knows of one tensor.
struct Step {
  const Call& call;
  Wire rate;
  Wire count;
  Wire x;
  /// With the regularization's share.
  Wire gradient;
  Wires states;
};

/// `update` gives the new tensor and its new states. Inputs and outputs list each kind for all the tensors in turn.
Lowering optimizer(int state_count, Wires (*update)(const Step&)) {
  return [=](const Call& call) {
    const int tensors = (call.input_count() - 2) / (2 + state_count);
    require(tensors >= 1 && 2 + tensors * (2 + state_count) == call.input_count(), "the number of inputs is wrong");
    Wires results(static_cast<size_t>(tensors) * (1 + state_count));
    for (int tensor = 0; tensor < tensors; ++tensor) {
      const auto input = [&](int kind) { return call.input(2 + kind * tensors + tensor); };
      const Wire x = input(0);
      Step step{call,
                cast_like(call.input(0), x),
                cast_like(call.input(1), x),
                x,
                input(1) + x * call.real("norm_coefficient", 0),
                {}};
      for (int state = 0; state < state_count; ++state) step.states.push_back(input(2 + state));
      const Wires updated = update(step);
      for (int kind = 0; kind <= state_count; ++kind) results[kind * tensors + tensor] = updated[kind];
    }
    return results;
  };
}

Wires adagrad(const Step& s) {
  const Wire rate = s.rate / (s.count * s.call.real("decay_factor", 0) + 1);
  const Wire squares = s.states[0] + s.gradient * s.gradient;
  return {s.x - rate * s.gradient / (sqrt(squares) + s.call.real("epsilon", 1e-6F)), squares};
}

Wires adam(const Step& s) {
  const double alpha = s.call.real("alpha", 0.9F);
  const double beta = s.call.real("beta", 0.999F);
  const Wire velocity = s.states[0] * alpha + s.gradient * (1 - alpha);
  const Wire squares = s.states[1] * beta + s.gradient * s.gradient * (1 - beta);
  const auto warm_up = [&](double decay) { return 1 - binary(BinaryKind::kPower, scalar_like(s.x, decay), s.count); };
  const Wire rate = s.rate * select(greater(s.count, 0), sqrt(warm_up(beta)) / warm_up(alpha), 1);
  const Wire moved = s.x - rate * velocity / (sqrt(squares) + s.call.real("epsilon", 1e-6F));
  return {moved * (1 - s.call.real("norm_coefficient_post", 0)), velocity, squares};
}

Wires momentum(const Step& s) {
  const double alpha = s.call.get<double>("alpha");
  const Wire beta = select(greater(s.count, 0), scalar_like(s.x, s.call.get<double>("beta")), 1);
  const Wire velocity = s.states[0] * alpha + s.gradient * beta;
  const bool looks_ahead = s.call.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  return {s.x - s.rate * (looks_ahead ? s.gradient + velocity * alpha : velocity), velocity};
}

}  // namespace

OperatorTable training_operators() {
  return {
      {"NegativeLogLikelihoodLoss",
       in_float32([](const Call& call) { return negative_log_likelihood(call, call.input(0)); })},
      {"SoftmaxCrossEntropyLoss", in_float32(lower_softmax_cross_entropy_loss)},
      {"ai.onnx.preview.training.Adagrad", optimizer(1, adagrad)},
      {"ai.onnx.preview.training.Adam", optimizer(2, adam)},
      {"ai.onnx.preview.training.Momentum", optimizer(1, momentum)},
  };
}

}  // namespace runnel::onnx

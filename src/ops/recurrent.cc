#include "ops/recurrent.h"

#include <algorithm>

#include "base/elements.h"
#include "ops/matmul.h"

namespace runnel {
namespace {

using enum Recurrence::Input;

void expect_shape(const InferContext& c, int input, const Dims& shape) {
  c.tensor_like(input, kGates);
  c.expect_rank(input, static_cast<int>(shape.size()));
  for (int axis = 0; axis < std::ssize(shape); ++axis) c.expect_dim(input, axis, shape[axis]);
}

std::vector<Type> infer_recurrence(const InferContext& c, int gate_count) {
  const Type& gates = c.tensor(kGates, kFloats);
  c.expect_rank(kGates, 3);
  c.expect_rank(kWeights, 2);
  const Dim& batch = gates.dim(1);
  const Dim& hidden = c.tensor(kWeights).dim(1);
  c.expect_dim(kGates, 2, hidden * gate_count);
  expect_shape(c, kWeights, {hidden * gate_count, hidden});
  expect_shape(c, kHidden, {batch, hidden});
  if (c.has(kLengths)) {
    c.tensor(kLengths, kIndices);
    c.expect_rank(kLengths, 1);
    c.expect_dim(kLengths, 0, batch);
  }
  return {Type::tensor(gates.dtype, {gates.dim(0), batch, hidden}), Type::tensor(gates.dtype, {batch, hidden})};
}

std::vector<double> widen_if_present(const EvalContext& c, int input) {
  return c.has(input) ? widen<double>(c.input(input)) : std::vector<double>();
}

/// Runs each sequence of the batch through a step function.
class Sequences {
 public:
  /// `gates` may be overwritten; `hidden` and `cell` are updated in place.
  using Step = FunctionRef<void(double* gates, double* hidden, double* cell)>;

  Sequences(const EvalContext& c, const Recurrence& op)
      : size(c.input(kWeights).dim(1)), c_(c), op_(op), weights_(widen<double>(c.input(kWeights))) {}

  /// One row of the weights times a state.
  double product(int64_t row, const double* state) const { return dot(weights_.data() + row * size, state, size); }
  double clipped(double gate) const { return std::min(std::max(gate, -op_.clip), op_.clip); }

  void run(Step step) const {
    const int64_t steps = c_.output().dim(0);
    const int64_t batch = c_.output().dim(1);
    const int64_t width = c_.input(kGates).dim(2);
    const bool has_cell = c_.output_count() == 3;
    const auto lengths = c_.has(kLengths) ? widen<int64_t>(c_.input(kLengths)) : std::vector<int64_t>(batch, steps);
    std::vector<double> gates = widen<double>(c_.input(kGates));
    std::vector<double> hidden = widen<double>(c_.input(kHidden));
    std::vector<double> cell = has_cell ? widen<double>(c_.input(Lstm::kCell)) : hidden;
    std::vector<double> all(c_.output().size());

    for (int64_t item = 0; item < batch; ++item) {
      const int64_t length = lengths[item];
      require(length >= 0 && length <= steps, "a sequence of {} steps cannot have the length {}", steps, length);
      double* own_hidden = hidden.data() + item * size;
      double* own_cell = cell.data() + item * size;
      for (int64_t i = 0; i < length; ++i) {
        c_.run().check_interrupt();
        const int64_t row = (op_.reverse ? length - 1 - i : i) * batch + item;
        step(gates.data() + row * width, own_hidden, own_cell);
        std::copy_n(own_hidden, size, all.data() + row * size);
      }
      if (length == 0) {
        std::fill_n(own_hidden, size, 0);
        std::fill_n(own_cell, size, 0);
      }
    }
    narrow(all, c_.output(0));
    narrow(hidden, c_.output(1));
    if (has_cell) narrow(cell, c_.output(2));
  }

  int64_t size;

 private:
  const EvalContext& c_;
  const Recurrence& op_;
  std::vector<double> weights_;
};

}  // namespace

double GateFunction::operator()(double x) const {
  switch (kind) {
    case Kind::kSigmoid: return 1 / (1 + std::exp(-x));
    case Kind::kTanh: return std::tanh(x);
    case Kind::kRelu: return std::max(x, 0.0);
    case Kind::kAffine: return alpha * x + beta;
    case Kind::kLeakyRelu: return x > 0 ? x : alpha * x;
    case Kind::kThresholdedRelu: return x > alpha ? x : 0;
    case Kind::kScaledTanh: return alpha * std::tanh(beta * x);
    case Kind::kHardSigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::kElu: return x > 0 ? x : alpha * std::expm1(x);
    case Kind::kSoftsign: return x / (1 + std::abs(x));
    case Kind::kSoftplus: break;
  }
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double Recurrence::flops(const InferContext& c, const Shape& output) const {
  return 2.0 * static_cast<double>(output.count()) * static_cast<double>(c.tensor(kWeights).dim(0).value());
}

std::vector<Type> Rnn::infer(const InferContext& c) const { return infer_recurrence(c, 1); }

void Rnn::eval(const EvalContext& c) const {
  const Sequences s(c, *this);
  s.run([&](double* gates, double* hidden, double* /*cell*/) {
    for (int64_t i = 0; i < s.size; ++i) gates[i] = f(s.clipped(gates[i] + s.product(i, hidden)));
    std::copy_n(gates, s.size, hidden);
  });
}

std::vector<Type> Gru::infer(const InferContext& c) const {
  std::vector<Type> results = infer_recurrence(c, 3);
  if (c.has(kCandidateBias)) expect_shape(c, kCandidateBias, {results[1].dim(1)});
  return results;
}

void Gru::eval(const EvalContext& c) const {
  const Sequences s(c, *this);
  const std::vector<double> bias = widen_if_present(c, kCandidateBias);
  s.run([&](double* gates, double* hidden, double* /*cell*/) {
    for (int64_t i = 0; i < 2 * s.size; ++i) gates[i] = f(s.clipped(gates[i] + s.product(i, hidden)));
    double* reset = gates + s.size;
    double* candidate = gates + 2 * s.size;
    if (bias.empty()) {
      for (int64_t i = 0; i < s.size; ++i) reset[i] *= hidden[i];
    }
    for (int64_t i = 0; i < s.size; ++i) {
      const int64_t row = 2 * s.size + i;
      candidate[i] += bias.empty() ? s.product(row, reset) : reset[i] * (s.product(row, hidden) + bias[i]);
    }
    for (int64_t i = 0; i < s.size; ++i) hidden[i] = (1 - gates[i]) * g(s.clipped(candidate[i])) + gates[i] * hidden[i];
  });
}

std::vector<Type> Lstm::infer(const InferContext& c) const {
  std::vector<Type> results = infer_recurrence(c, 4);
  expect_shape(c, kCell, results[1].shape);
  if (c.has(kPeepholes)) expect_shape(c, kPeepholes, {results[1].dim(1) * 3});
  results.push_back(results[1]);
  return results;
}

void Lstm::eval(const EvalContext& c) const {
  const Sequences s(c, *this);
  const std::vector<double> peepholes = widen_if_present(c, kPeepholes);
  s.run([&](double* gates, double* hidden, double* cell) {
    for (int64_t i = 0; i < 4 * s.size; ++i) gates[i] += s.product(i, hidden);
    for (int64_t i = 0; i < s.size; ++i) {
      const auto gate = [&](int64_t index) {
        const int64_t at = index * s.size + i;
        return f(s.clipped(gates[at] + (peepholes.empty() ? 0 : peepholes[at] * cell[i])));
      };
      const double admitted = gate(0);
      cell[i] = (coupled ? 1 - admitted : gate(2)) * cell[i] + admitted * g(s.clipped(gates[3 * s.size + i]));
      cell[i] = std::min(std::max(cell[i], -cell_clip), cell_clip);
      hidden[i] = gate(1) * h(cell[i]);
    }
  });
}

}  // namespace runnel

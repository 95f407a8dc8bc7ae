// Recurrent layers.
#include "ops/recurrent.h"

#include <array>

#include "cuda/lowering.h"

namespace runnel::cuda {
namespace {

using enum Recurrence::Input;

constexpr int64_t kThreads = 1024;
constexpr int64_t kLargestState = 4096;  // So that it fits the shared memory of every supported GPU, with its gates.

std::string write_function(KernelWriter& k, const GateFunction& function) {
  // In the order of GateFunction::Kind.
  constexpr std::array kFormulas = {"sigmoid(x)",
                                    "tanh(x)",
                                    "greater(x, 0.F)",
                                    "alpha * x + beta",
                                    "x > 0 ? x : alpha * x",
                                    "x > alpha ? x : 0",
                                    "alpha * tanh(beta * x)",
                                    "clamp(alpha * x + beta, 0.F, 1.F)",
                                    "x > 0 ? x : alpha * expm1(x)",
                                    "x / (1 + fabs(x))",
                                    "softplus(x)"};
  const std::array settings = {k.real(function.alpha), k.real(function.beta)};
  return fmt::format("[alpha = {}, beta = {}](float x) {{ return {}; }}", settings[0], settings[1],
                     kFormulas.at(static_cast<size_t>(function.kind)));
}

/// Writes the function that takes one step, given readers of the operands by input.
using StepWriter = FunctionRef<std::string(KernelWriter&, FunctionRef<std::string(int input)> read)>;

Terms lower_recurrence(const Recurrence& op, const Call& call, StepWriter write_step) {
  Builder& builder = call.builder;
  Terms operands = call.operands;
  for (Term& operand : operands) operand = builder.without_producer(operand);
  const Term weights = builder.in_plain_form(operands[kWeights]);

  const int64_t steps = call.shape[0];
  const int64_t size = call.shape[2];
  const int64_t gates = weights.dim(0) / size;
  const bool has_cell = call.node.outputs.size() == 3;
  Terms results = {builder.allocate(call.dtype, call.shape, call.dtype)};
  while (results.size() < call.node.outputs.size()) {
    results.push_back(builder.allocate(call.dtype, call.shape.slice(1, 3), call.dtype));
  }

  KernelWriter k(builder);
  k.describe(call.node, call.flops, results[0]);
  const auto read = [&](int input) { return k.reader(call.has(input) ? operands[input] : zeros(call.dtype, {1}), 1); };
  const std::array layer = {k.integer(steps),
                            k.integer(size),
                            fmt::format("{}", op.reverse),
                            k.real(op.clip),
                            k.pointer(weights),
                            k.pointer(results[0]),
                            k.pointer(results[1]),
                            has_cell ? k.pointer(results[2]) : "nullptr"};
  const std::string message = fmt::format("a sequence of {} steps cannot have the length {{}}", steps);
  const std::string body = k.call(
      "recurrent", fmt::format("recur<{}>", gates),
      {fmt::format("Sequences{{{}}}", join(layer)), k.fault(call.node, message), read(kGates), read(kHidden),
       read(has_cell ? Lstm::kCell : int{kHidden}),
       call.has(kLengths) ? read(kLengths) : k.reader(immediate(Tensor::scalar(steps), {1}), 1), write_step(k, read)});
  k.launch("recurrence", body, geometry({call.shape[1], 1}, {kThreads, 1}, (gates + 2) * size * 4));
  return results;
}

Terms lower_rnn(const Rnn& op, const Call& call) {
  return lower_recurrence(op, call, [&](KernelWriter& k, FunctionRef<std::string(int)> /*read*/) {
    return k.call("recurrent", "rnn_step", {write_function(k, op.f)});
  });
}

Terms lower_gru(const Gru& op, const Call& call) {
  return lower_recurrence(op, call, [&](KernelWriter& k, FunctionRef<std::string(int)> read) {
    return k.call("recurrent", fmt::format("gru_step<{}>", call.has(Gru::kCandidateBias)),
                  {write_function(k, op.f), write_function(k, op.g), read(Gru::kCandidateBias)});
  });
}

Terms lower_lstm(const Lstm& op, const Call& call) {
  return lower_recurrence(op, call, [&](KernelWriter& k, FunctionRef<std::string(int)> read) {
    return k.call("recurrent", fmt::format("lstm_step<{}, {}>", call.has(Lstm::kPeepholes), op.coupled),
                  {write_function(k, op.f), write_function(k, op.g), write_function(k, op.h), k.real(op.cell_clip),
                   read(Lstm::kPeepholes)});
  });
}

bool accepts_recurrence(const Node& node) {
  return has_float32_result(node) && provably_less(node.input(kWeights).dim(1), kLargestState + 1);
}

}  // namespace

Lowerings recurrent_lowerings() {
  return {
      {.op = Rnn::kName, .lower = lower_with(lower_rnn), .accepts = accepts_recurrence},
      {.op = Gru::kName, .lower = lower_with(lower_gru), .accepts = accepts_recurrence},
      {.op = Lstm::kName, .lower = lower_with(lower_lstm), .accepts = accepts_recurrence},
  };
}

}  // namespace runnel::cuda

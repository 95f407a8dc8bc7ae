// RNN, GRU and LSTM.
#include "ops/recurrent.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/matmul.h"

namespace runnel::onnx {
namespace {

enum Input : uint8_t { kX, kInputWeights, kStateWeights, kBiases, kLengths, kHidden, kCell, kPeepholes };

/// The functions that the node names, for all its directions.
std::vector<GateFunction> gate_functions(const Call& call) {
  using enum GateFunction::Kind;
  struct Known {
    std::string_view name;
    GateFunction function;
    int parameters;
  };
  constexpr auto kKnown = std::to_array<Known>({
      {"sigmoid", {kSigmoid}, 0},
      {"tanh", {kTanh}, 0},
      {"relu", {kRelu}, 0},
      {"affine", {kAffine, 1, 0}, 2},
      {"leakyrelu", {kLeakyRelu, 0.01F}, 1},
      {"thresholdedrelu", {kThresholdedRelu, 1}, 1},
      {"scaledtanh", {kScaledTanh, 1, 1}, 2},
      {"hardsigmoid", {kHardSigmoid, 0.2F, 0.5}, 2},
      {"elu", {kElu, 1}, 1},
      {"softsign", {kSoftsign}, 0},
      {"softplus", {kSoftplus}, 0},
  });
  const std::vector<double> alphas = call.reals("activation_alpha");
  const std::vector<double> betas = call.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateFunction> functions;
  for (std::string name : call.texts("activations")) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const auto* known = std::ranges::find(kKnown, name, &Known::name);
    if (known == kKnown.end()) fail(ErrorCode::kUnsupported, "the activation \"{}\" is unknown", name);
    GateFunction& function = functions.emplace_back(known->function);
    if (known->parameters >= 1 && alpha != alphas.end()) function.alpha = *alpha++;
    if (known->parameters >= 2 && beta != betas.end()) function.beta = *beta++;
  }
  return functions;
}

/// One direction of a layer.
class Direction {
 public:
  Direction(const Call& call, int index, bool reverse) : call_(call), index_(index), reverse_(reverse) {}

  const Call& call() const { return call_; }

  /// This direction's part of an input, or a null wire.
  Wire part(Input input) const { return call_.has_input(input) ? element(call_.input(input), index_) : Wire(); }

  Wire state(Input input) const {
    if (call_.has_input(input)) return element(call_.input(input), index_, call_.flag("layout") ? 1 : 0);
    return zeros(call_.graph(), steps().dtype(), {steps().dim(1), call_.input(kStateWeights).dim(2)});
  }

  /// The bias of the input's product, then that of the state's.
  Wires biases() const {
    const Dims shape = {call_.input(kStateWeights).dim(1) * 2};
    return split_evenly(call_.has_input(kBiases) ? part(kBiases) : zeros(call_.graph(), steps().dtype(), shape), 0, 2);
  }

  Wire summed_biases() const { return biases()[0] + biases()[1]; }

  template <class Cell>
  Wires run(Cell op, std::initializer_list<GateFunction Cell::*> functions, Wire bias, const Wires& more) const {
    op.reverse = reverse_;
    op.clip = call_.real("clip", HUGE_VAL);
    if (const std::vector<GateFunction> named = gate_functions(call_); !named.empty()) {
      size_t next = index_ * functions.size();
      require(next + functions.size() <= named.size(), "there are too few activations");
      for (const auto member : functions) op.*member = named[next++];
    }
    const Wire gates = matmul(steps(), swap_axes(part(kInputWeights), 0, 1)) + bias;
    return call_.graph().add(
        op, joined({gates, part(kStateWeights), state(kHidden), call_.optional_input(kLengths)}, more));
  }

 private:
  Wire steps() const { return call_.flag("layout") ? swap_axes(call_.input(kX), 0, 1) : call_.input(kX); }

  const Call& call_;
  int index_;
  bool reverse_;
};

Wires rnn(const Direction& direction) { return direction.run(Rnn{}, {&Rnn::f}, direction.summed_biases(), {}); }

Wires gru(const Direction& direction) {
  if (!direction.call().flag("linear_before_reset")) {
    return direction.run(Gru{}, {&Gru::f, &Gru::g}, direction.summed_biases(), {});
  }
  const Wires biases = direction.biases();
  const Wire candidate = split_evenly(biases[1], 0, 3)[2];
  const Dim& hidden = candidate.dim(0);
  const Wire others = pad_axis(slice(biases[1], 0, 0, hidden * 2), 0, 0, hidden);
  return direction.run(Gru{}, {&Gru::f, &Gru::g}, biases[0] + others, {candidate});
}

Wires lstm(const Direction& direction) {
  Lstm op;
  op.coupled = direction.call().flag("input_forget");
  op.cell_clip = direction.call().real("cell_clip", HUGE_VAL);
  return direction.run(op, {&Lstm::f, &Lstm::g, &Lstm::h}, direction.summed_biases(),
                       {direction.state(kCell), direction.part(kPeepholes)});
}

Lowering layer(Wires (*lower_direction)(const Direction&)) {
  return in_float32([lower_direction](const Call& call) {
    const auto reversals = call.choice<std::vector<bool>>(
        "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
    expect_rank(call.input(kX), 3, "the input");
    for (const Input weights : {kInputWeights, kStateWeights}) {
      expect_rank(call.input(weights), 3, "the weights");
      require(!differ(call.input(weights).dim(0), std::ssize(reversals)), "the weights must be for {} directions",
              reversals.size());
    }
    std::vector<Wires> by_result;
    for (int index = 0; index < std::ssize(reversals); ++index) {
      const Wires results = lower_direction(Direction(call, index, reversals[index]));
      by_result.resize(results.size());
      for (size_t i = 0; i < results.size(); ++i) by_result[i].push_back(results[i]);
    }
    Wires outputs;
    for (const Wires& directions : by_result) {
      const Wire stacked = stack(directions, -3);
      outputs.push_back(call.flag("layout") ? move_axis(stacked, -2, 0) : stacked);
    }
    return outputs;
  });
}

}  // namespace

OperatorTable recurrent_operators() {
  return {
      {"GRU", layer(gru)},
      {"LSTM", layer(lstm)},
      {"RNN", layer(rnn)},
  };
}

}  // namespace runnel::onnx

// RNN, LSTM and SVDF. Each keeps its state in some of its inputs, which it updates in place.
#include <cmath>

#include "tflite/codes.h"
#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

constexpr int kAbsent = -1;

/// What the options of the many operators have in common.
struct Settings {
  schema::Activation activation;
  bool asymmetric;
  bool time_major = true;
  float cell_clip = 0;
  float projection_clip = 0;
  bool diagonal = false;

  template <class Options>
  static Settings of(const Options& options) {
    Settings settings{options.activation(), options.asymmetric_quantize_inputs()};
    if constexpr (requires { options.time_major(); }) settings.time_major = options.time_major();
    if constexpr (requires { options.cell_clip(); }) {
      settings.cell_clip = options.cell_clip();
      settings.projection_clip = options.projection_clip();
    }
    if constexpr (requires { options.diagonal_recurrent_tensors(); }) {
      settings.diagonal = options.diagonal_recurrent_tensors();
    }
    return settings;
  }

  /// To [steps, batch, features], and back.
  Expr by_step(const Expr& x) const { return time_major ? x : transpose(x, {1, 0, 2}); }
};

/// One direction of a layer. Its sequences are [steps, batch, features].
struct Direction {
  Expr x{};
  int weights;  ///< The first of the inputs that hold its weights.
  int state;    ///< Likewise.
  bool reverse = false;
  /// A second sequence, whose product with weights of its own joins the first's.
  Expr auxiliary{};
  int auxiliary_weights = kAbsent;
  int norms = kAbsent;  ///< The first of an LSTM's coefficients of layer normalization.
};

/// `step` takes one step's part of `sequence` and the states, and gives the new states. Gives the last states, and then
/// state 0 after each step.
Exprs scan(const Expr& sequence, const Exprs& states, bool reverse,
           FunctionRef<Exprs(const Expr&, const Exprs&)> step) {
  Writer& writer = *sequence.writer;
  onnx::GraphPtr body;
  {
    Writer::Subgraph subgraph(writer);
    const Exprs before = writer.declare_several(states.size());
    const Expr item = writer.declare();
    const Exprs after = step(item, before);
    body = close_graph(subgraph.take(), joined(before, {item}), joined(after, {after[0]}));
  }
  const Integers direction = {reverse ? 1 : 0};
  const Attributes attributes = {{"body", body},
                                 {"num_scan_inputs", 1},
                                 {"scan_input_directions", direction},
                                 {"scan_output_directions", direction}};
  return node("Scan", joined(states, {sequence}), attributes, states.size() + 1);
}

/// A state as [batch, units], however it is stored.
Expr state_for(const Call& call, const Direction& direction, int offset) {
  return reshape(call.real(direction.state + offset), concat({sizes_of(direction.x, {1}), call.list({-1})}));
}

/// The weights are those of the input, those of the state, and the bias.
Expr rnn(const Call& call, const Settings& settings, const Direction& direction) {
  Expr sums =
      Matrix(call, {direction.weights}).times(direction.x, settings.asymmetric) + call.real(direction.weights + 2);
  if (direction.auxiliary) {
    sums = sums + Matrix(call, {direction.auxiliary_weights}).times(direction.auxiliary, settings.asymmetric);
  }
  const Matrix recurrent(call, {direction.weights + 1});
  const Exprs results =
      scan(sums, {state_for(call, direction, 0)}, direction.reverse, [&](const Expr& given, const Exprs& states) {
        return Exprs{activate(given + recurrent.times(states[0], settings.asymmetric), settings.activation)};
      });
  call.update(direction.state, results[0]);
  return results[1];
}

class Lstm {
 public:
  Lstm(const Call& call, const Settings& settings, const Direction& direction)
      : call_(call), settings_(settings), direction_(direction) {
    if (has(kInputWeights + kInput)) gates_.insert(gates_.begin(), kInput);
  }

  /// Gives the output after each step.
  Expr run() const {
    const Exprs states = {state_for(call_, direction_, 0), state_for(call_, direction_, 1)};
    const Exprs results = suits_onnx() ? run_as_onnx(states) : run_step_by_step(states);
    call_.update(direction_.state, results[0]);
    call_.update(direction_.state + 1, results[1]);
    return results[2];
  }

 private:
  enum Gate : uint8_t { kInput, kForget, kCandidate, kOutput };
  // Where each group starts among the weights, with one input for each gate. The candidate has no peephole.
  static constexpr int kInputWeights = 0;
  static constexpr int kStateWeights = 4;
  static constexpr int kPeepholes = 8;
  static constexpr int kBiases = 11;
  static constexpr int kProjection = 15;
  static constexpr int kProjectionBias = 16;

  bool has(int offset) const { return call_.has_input(direction_.weights + offset); }
  bool has_norms() const { return direction_.norms != kAbsent && call_.has_input(direction_.norms + kForget); }
  bool is_coupled() const { return gates_[0] != kInput; }
  bool is_integer() const { return is_quantized(output_state()); }
  const TensorDef& output_state() const { return call_.input_tensor(direction_.state); }

  std::vector<int> for_each_gate(int first) const {
    std::vector<int> inputs;
    for (const Gate gate : gates_) inputs.push_back(first + gate);
    return inputs;
  }

  /// Biases too have scales of their own here.
  Expr real(int input) const {
    const TensorDef& tensor = call_.input_tensor(input);
    return tensor.dtype == DType::kUint8 ? symmetric_weights(call_, input).real()
                                         : decode_any(call_.input(input), tensor);
  }

  Expr concatenated(const std::vector<int>& inputs) const {
    Exprs parts;
    for (const int input : inputs) parts.push_back(real(input));
    return concat(parts);
  }

  bool suits_onnx() const {
    const bool is_plain = !has(kProjection) && !has(kPeepholes + kForget) && !has_norms() && !is_coupled() &&
                          !settings_.diagonal && !direction_.auxiliary;
    return is_plain && settings_.activation == schema::Activation::TANH &&
           is_float(call_.input_tensor(direction_.weights).dtype);
  }

  Exprs run_as_onnx(const Exprs& states) const {
    const auto stacked = [&](int offset) {
      const int first = direction_.weights + offset;
      return unsqueeze(concatenated({first + kInput, first + kOutput, first + kForget, first + kCandidate}), {0});
    };
    const Expr biases = stacked(kBiases);
    const Exprs inputs = {direction_.x,
                          stacked(kInputWeights),
                          stacked(kStateWeights),
                          resized(biases, 1, sizes_of(biases, {1}) * 2),
                          {},
                          unsqueeze(states[0], {0}),
                          unsqueeze(states[1], {0})};
    const Attributes attributes = {{"direction", direction_.reverse ? "reverse" : "forward"},
                                   {"cell_clip", settings_.cell_clip > 0 ? settings_.cell_clip : HUGE_VAL}};
    const Exprs results = node("runnel.LSTM", inputs, attributes, 3);
    return {results[1], results[2], squeeze(results[0], {1})};
  }

  /// In integers, `x` holds numbers that have a code in `tensor`.
  Expr product(const Matrix& weights, const Expr& x, const TensorDef& tensor) const {
    return is_integer() ? weights.times(Codes::stored(encode(x, tensor), tensor))
                        : weights.times(x, settings_.asymmetric);
  }

  /// In integers, gates are 16-bit numbers with 12 bits of fraction, which saturate after each product.
  Expr saturated(const Expr& sums) const { return is_integer() && !has_norms() ? clamp(sums, -8, 8) : sums; }

  static Expr clipped(const Expr& x, float limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

  /// A gate before its activation.
  Expr gate_sum(const Exprs& sums, Gate gate, const Expr& cell) const {
    Expr sum = sums[is_coupled() ? gate - 1 : gate];
    const int peephole = kPeepholes + std::min<int>(gate, 2);
    if (gate != kCandidate && has(peephole)) sum = saturated(sum + cell * real(direction_.weights + peephole));
    if (!has_norms()) return sum;
    return node("LayerNormalization", {sum, real(direction_.norms + gate), real(direction_.weights + kBiases + gate)},
                {{"epsilon", 1e-8}});
  }

  Expr state_product(const Expr& output) const {
    const std::vector<int> weights = for_each_gate(direction_.weights + kStateWeights);
    if (settings_.diagonal) return concat(Exprs(gates_.size(), output), -1) * concatenated(weights);
    return product(Matrix(call_, weights), output, output_state());
  }

  Expr projected(const Expr& hidden) const {
    if (!has(kProjection)) return hidden;
    constexpr size_t kHiddenIntermediate = 4;
    const TensorDef& codes = is_integer() ? call_.intermediate_tensor(kHiddenIntermediate) : output_state();
    const Expr bias = has(kProjectionBias) ? real(direction_.weights + kProjectionBias) : Expr();
    return clipped(biased(product(Matrix(call_, {direction_.weights + kProjection}), hidden, codes), bias),
                   settings_.projection_clip);
  }

  Exprs step(const Expr& given, const Exprs& states) const {
    const schema::Activation activation = is_integer() ? schema::Activation::TANH : settings_.activation;
    const Exprs sums = split(saturated(given + state_product(states[0])), -1, gates_.size());
    const auto opening = [&](Gate gate, const Expr& cell) { return node("Sigmoid", {gate_sum(sums, gate, cell)}); };
    const Expr kept = opening(kForget, states[1]);
    const Expr admitted = is_coupled() ? 1 - kept : opening(kInput, states[1]);
    const Expr mixed = kept * states[1] + admitted * activate(gate_sum(sums, kCandidate, {}), activation);
    const Expr cell = round_to(clipped(mixed, settings_.cell_clip), call_.input_tensor(direction_.state + 1));
    return {round_to(projected(opening(kOutput, cell) * activate(cell, activation)), output_state()), cell};
  }

  Exprs run_step_by_step(const Exprs& states) const {
    Expr sums =
        product(Matrix(call_, for_each_gate(direction_.weights + kInputWeights)), direction_.x, call_.input_tensor(0));
    if (direction_.auxiliary) {
      const Matrix weights(call_, for_each_gate(direction_.auxiliary_weights));
      sums = sums + weights.times(direction_.auxiliary, settings_.asymmetric);
    }
    if (!has_norms()) sums = sums + concatenated(for_each_gate(direction_.weights + kBiases));
    return scan(saturated(sums), states, direction_.reverse,
                [&](const Expr& given, const Exprs& before) { return step(given, before); });
  }

  const Call& call_;
  const Settings& settings_;
  const Direction& direction_;
  std::vector<Gate> gates_ = {kForget, kCandidate, kOutput};
};

Expr lstm(const Call& call, const Settings& settings, const Direction& direction) {
  return Lstm(call, settings, direction).run();
}

using Layer = Expr (*)(const Call&, const Settings&, const Direction&);

/// `inputs` gives the direction all but its sequence.
template <class Options>
Translator one_step(Layer layer, const Direction& inputs) {
  return [=](const Call& call) {
    Direction direction = inputs;
    direction.x = unsqueeze(call.real(0), {0});
    return call.result(squeeze(layer(call, Settings::of(call.options<Options>()), direction), {0}));
  };
}

template <class Options>
Translator one_way(Layer layer, const Direction& inputs) {
  return [=](const Call& call) {
    const Settings settings = Settings::of(call.options<Options>());
    Direction direction = inputs;
    direction.x = settings.by_step(call.real(0));
    return call.result(settings.by_step(layer(call, settings, direction)));
  };
}

/// A second sequence with no weights of its own is what the backward direction reads instead of the first.
template <class Options>
Translator both_ways(Layer layer, const Direction& forward, const Direction& backward, int auxiliary) {
  return [=](const Call& call) {
    const Settings settings = Settings::of(call.options<Options>());
    Exprs outputs;
    for (Direction direction : {forward, backward}) {
      // Of an LSTM's four weights, the first is the one that may be left out.
      const bool joins =
          call.has_input(auxiliary) && call.has_input(direction.auxiliary_weights + (layer == lstm ? 1 : 0));
      const bool replaces = call.has_input(auxiliary) && !joins && direction.reverse;
      direction.x = settings.by_step(call.input(replaces ? auxiliary : 0));
      if (joins) direction.auxiliary = settings.by_step(call.input(auxiliary));
      outputs.push_back(settings.by_step(layer(call, settings, direction)));
    }
    return call.options<Options>().merge_outputs() ? Exprs{concat(outputs, -1)} : outputs;
  };
}

/// The inputs are x, the last output, one matrix for all gates, the bias and the last cell. The caller keeps the state.
Exprs basic_lstm(const Call& call) {
  const Expr both = concat({call.real(0), call.real(1)}, -1);
  const Expr sums = node("MatMul", {both, real_filters(call, 2, {1, 0}, 1)}) + real_bias(call, 3, 0, 2);
  const Exprs gates = split(sums, -1, 4);
  const auto opening = [&](int gate) { return node("Sigmoid", {gates[gate]}); };
  const Expr cell = opening(0) * node("Tanh", {gates[1]}) + opening(2) * call.real(4);
  const Expr output = opening(3) * node("Tanh", {cell});
  call.update(1, output);
  call.update(4, cell);
  Exprs results = {output, cell, both, sums};
  for (size_t i = 0; i < results.size(); ++i) results[i] = encode(results[i], call.output_tensor(i));
  return results;
}

/// Each filter remembers its last few responses to the input, and weighs them by age. `rank` filters make one unit.
Expr svdf(const Call& call) {
  constexpr int kState = 4;
  const auto& options = call.options<schema::SvdfOptions>();
  const Matrix features(call, {1});
  const TensorDef& x = call.input_tensor(0);
  const Expr responses = is_quantized(x) ? features.times(Codes::stored(call.input(0), x))
                                         : features.times(call.input(0), options.asymmetric_quantize_inputs());
  const Expr ages = is_hybrid(call, 0, 2) ? symmetric_weights(call, 2).real() : call.real(2);
  const Expr batch = sizes_of(responses, {0});
  const Expr older = slice(reshape(call.real(kState), concat({batch, shape_of(ages)})), 2, 1, INT64_MAX);
  const Expr memory = concat({older, unsqueeze(round_to(responses, call.input_tensor(kState)), {2})}, 2);
  call.update(kState, memory);
  const Expr by_unit = reshape(memory * ages, concat({batch, call.list({-1}), sizes_of(ages, {1}) * options.rank()}));
  const Expr sums = reduce("ReduceSum", by_unit, {2}, /*keep_axes=*/false);
  return call.result(biased(sums, real_bias(call, 3, kState, 2)), options.activation());
}

}  // namespace

OperatorTable recurrent_operators() {
  const Direction rnn_inputs{.weights = 1, .state = 4};
  const Direction lstm_inputs{.weights = 1, .state = 18, .norms = 20};
  const Translator full_lstm = one_step<schema::LstmOptions>(lstm, lstm_inputs);
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", both_ways<schema::BidirectionalSequenceLstmOptions>(
                                          lstm, {.weights = 1, .state = 35, .auxiliary_weights = 40},
                                          {.weights = 18, .state = 37, .reverse = true, .auxiliary_weights = 44}, 39)},
      {"BIDIRECTIONAL_SEQUENCE_RNN", both_ways<schema::BidirectionalSequenceRnnOptions>(
                                         rnn, {.weights = 1, .state = 4, .auxiliary_weights = 10},
                                         {.weights = 5, .state = 8, .reverse = true, .auxiliary_weights = 11}, 9)},
      {"LSTM",
       [full_lstm](const Call& call) {
         return call.options<schema::LstmOptions>().is_basic_kernel() ? basic_lstm(call) : full_lstm(call);
       }},
      {"RNN", one_step<schema::RnnOptions>(rnn, rnn_inputs)},
      {"SVDF", svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", one_way<schema::UnidirectionalSequenceLstmOptions>(lstm, lstm_inputs)},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", one_way<schema::SequenceRnnOptions>(rnn, rnn_inputs)},
  };
}

}  // namespace runnel::tflite

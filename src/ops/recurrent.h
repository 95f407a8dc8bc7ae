// Recurrent layers, one direction to a node. The product with the layer's input does not depend on earlier steps, so it
// is left outside: these operators take it, with the biases added, as their "gates".
#pragma once

#include <cmath>

#include "graph/graph.h"

namespace runnel {

struct GateFunction {
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,           ///< alpha * x + beta
    kLeakyRelu,        ///< x where positive, else alpha * x
    kThresholdedRelu,  ///< x where over alpha, else 0
    kScaledTanh,       ///< alpha * tanh(beta * x)
    kHardSigmoid,      ///< clamp(alpha * x + beta, 0, 1)
    kElu,              ///< x where positive, else alpha * (exp(x) - 1)
    kSoftsign,
    kSoftplus,
  };

  Kind kind = Kind::kTanh;
  double alpha = 0;
  double beta = 0;

  double operator()(double x) const;
  bool operator==(const GateFunction&) const = default;
};

/// What the three layers share. Result 0 is the hidden state after each step, [steps, batch, hidden], and result 1 is
/// the last of them, [batch, hidden].
struct Recurrence {
  enum Input : uint8_t {
    kGates,    ///< [steps, batch, gates * hidden]
    kWeights,  ///< [gates * hidden, hidden]
    kHidden,   ///< [batch, hidden], the initial state
    kLengths,  ///< Optional, [batch]. Result 0 is zero from there on, and so are the last states if the length is 0.
  };

  static constexpr Traits kTraits{.arithmetic = true};
  /// Whether to go from each sequence's last step to its first.
  bool reverse = false;
  /// Bounds the magnitude of each gate before its function is applied.
  double clip = HUGE_VAL;

  bool operator==(const Recurrence&) const = default;
  std::string describe() const { return reverse ? "reverse" : ""; }
  double flops(const InferContext& c, const Shape& output) const;
};

/// h = f(gates + h W')
struct Rnn : Recurrence {
  static constexpr std::string_view kName = "Rnn";
  GateFunction f{GateFunction::Kind::kTanh};

  bool operator==(const Rnn&) const = default;
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The gates are update (z), reset (r) and candidate (n), in that order:
///
///     z = f(gates_z + h Wz')    r = f(gates_r + h Wr')    n = g(gates_n + (r * h) Wn')    h = (1 - z) * n + z * h
struct Gru : Recurrence {
  /// Optional, [hidden]. With it the reset comes after the product: n = g(gates_n + r * (h Wn' + bias)).
  static constexpr int kCandidateBias = 4;

  static constexpr std::string_view kName = "Gru";
  GateFunction f{GateFunction::Kind::kSigmoid};
  GateFunction g{GateFunction::Kind::kTanh};

  bool operator==(const Gru&) const = default;
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The gates are input (i), output (o), forget (k) and candidate (n), in that order. Each is its part of gates + h W':
///
///     cell = f(k) * cell + f(i) * g(n)    hidden = f(o) * h(cell)
///
/// Result 2 is the last cell state.
struct Lstm : Recurrence {
  /// [batch, hidden], the initial cell state.
  static constexpr int kCell = 4;
  /// Optional, [3 * hidden]: how much of the cell state joins i, o and k. The output gate sees the new state.
  static constexpr int kPeepholes = 5;

  static constexpr std::string_view kName = "Lstm";
  GateFunction f{GateFunction::Kind::kSigmoid};
  GateFunction g{GateFunction::Kind::kTanh};
  GateFunction h{GateFunction::Kind::kTanh};
  /// Whether 1 - f(i) takes the place of f(k).
  bool coupled = false;
  /// Bounds the magnitude of the new cell state.
  double cell_clip = HUGE_VAL;

  bool operator==(const Lstm&) const = default;
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

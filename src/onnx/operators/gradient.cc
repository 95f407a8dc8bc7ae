// The Gradient operator, by reverse accumulation over the core operators of dense networks.
#include <ranges>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/matmul.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

[[noreturn]] void fail_to_differentiate(const Node& node) {
  fail(ErrorCode::kUnsupported, "cannot differentiate {}", to_string(node.op));
}

/// Undoes broadcasting.
Wire summed_to(Wire gradient, Wire x) {
  if (gradient.shape() == x.shape()) return gradient;
  const Wire aligned = with_rank(x, gradient.rank());
  Axes axes;
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    if (aligned.dim(axis) == 1) axes.push_back(axis);
  }
  return reshape(sum(gradient, axes), x.shape());
}

Wire through_unary(const Node& node, const Unary& op, Wire g) {
  const Wire x = node.input(0);
  const Wire y = node.output();
  switch (op.kind) {
    case UnaryKind::kAbs: return g * unary(UnaryKind::kSign, x);
    case UnaryKind::kClamp: return select(greater(x, op.alpha) & less(x, op.beta), g, 0);
    case UnaryKind::kExp: return g * y;
    case UnaryKind::kLog: return g / x;
    case UnaryKind::kNegate: return -g;
    case UnaryKind::kReciprocal: return -g * y * y;
    case UnaryKind::kSigmoid: return g * y * (1 - y);
    case UnaryKind::kSqrt: return g / (y * 2);
    case UnaryKind::kTanh: return g * (1 - y * y);
    default: fail_to_differentiate(node);
  }
}

Wire through_binary(const Node& node, BinaryKind kind, int input, Wire g) {
  const Wire a = node.input(0);
  const Wire b = node.input(1);
  switch (kind) {
    case BinaryKind::kAdd: return g;
    case BinaryKind::kSubtract: return input == 0 ? g : -g;
    case BinaryKind::kMultiply: return g * (input == 0 ? b : a);
    case BinaryKind::kDivide: return input == 0 ? g / b : -g * node.output() / b;
    case BinaryKind::kPower: return g * (input == 0 ? b * binary(kind, a, b - 1) : node.output() * log(a));
    default: fail_to_differentiate(node);
  }
}

/// The gradient at one of a node's inputs, from that at its output.
Wire through(const Node& node, int input, Wire g) {
  const Wire x = node.input(input);
  const Wire y = node.output();
  if (const auto* op = y.op<Unary>()) return through_unary(node, *op, g);
  if (const auto* op = y.op<Binary>()) return summed_to(through_binary(node, op->kind, input, g), x);
  if (const auto* op = y.op<Transpose>()) return transpose(g, inverse_order(op->order));
  if (const auto* op = y.op<Softmax>()) {
    return op->logarithm ? g - exp(y) * sum(g, {op->axis}) : y * (g - sum(g * y, {op->axis}));
  }
  if (const auto* op = y.op<Reduce>(); op != nullptr && op->kind <= ReduceKind::kMean) {
    const Dim count = op->kind == ReduceKind::kMean ? product(permuted(x.shape(), op->axes)) : 1;
    return broadcast_to(g / size_like(g, count), x.shape());
  }
  if (y.op<MatMul>() != nullptr) {
    const Wire other = swap_axes(node.input(1 - input), -2, -1);
    return summed_to(input == 0 ? matmul(g, other) : matmul(other, g), x);
  }
  if (y.op<Reshape>() != nullptr) return reshape(g, x.shape());
  if (y.op<Broadcast>() != nullptr) return summed_to(g, x);
  if (y.op<Cast>() != nullptr) return cast_like(g, x);
  fail_to_differentiate(node);
}

/// The gradients of the sum of `y`'s elements.
Wires differentiate(Wire y, const Wires& variables) {
  const std::vector<const Node*> nodes = ancestors(y);
  std::vector<bool> varies(y.graph().edge_count());
  const auto is_varying = [&](Wire wire) { return wire && varies[wire.id()]; };
  for (const Wire& variable : variables) varies[variable.id()] = true;
  for (const Node* node : nodes) {
    const bool inherits = std::ranges::any_of(node->inputs, is_varying);
    for (const Wire& output : node->outputs) {
      varies[output.id()] = inherits && !is_integer(output.dtype()) && output.dtype() != DType::kBool;
    }
  }

  Wires gradients(varies.size());
  gradients[y.id()] = broadcast_to(scalar_like(y, 1), y.shape());
  for (const Node* node : nodes | std::views::reverse) {
    const auto is_reached = [&](Wire output) { return is_varying(output) && gradients[output.id()]; };
    if (std::ranges::none_of(node->outputs, is_reached)) continue;
    for (int input = 0; input < std::ssize(node->inputs); ++input) {
      if (!is_varying(node->input(input))) continue;
      Wire& total = gradients[node->input(input).id()];
      total = biased(through(*node, input, gradients[node->output().id()]), total);
    }
  }
  Wires results;
  for (const Wire& x : variables) {
    results.push_back(gradients[x.id()] ? gradients[x.id()] : zeros(x.graph(), x.dtype(), x.shape()));
  }
  return results;
}

/// Adds the nodes of `inner` to `outer`.
Wires splice(const Graph& inner, Graph& outer, const Wires& inputs) {
  Wires copies(inner.edge_count());
  const auto copies_of = [&](Wires wires) {
    for (Wire& wire : wires) wire = wire ? copies[wire.id()] : wire;
    return wires;
  };
  for (size_t i = 0; i < inputs.size(); ++i) copies[inner.inputs()[i].id()] = inputs[i];
  for (const Node* node : inner.nodes()) {
    const Wires results = outer.add(node->op, copies_of(node->inputs));
    for (size_t i = 0; i < results.size(); ++i) copies[node->outputs[i].id()] = results[i];
  }
  return copies_of(inner.outputs());
}

Wires lower_gradient(const Call& call) {
  // In a graph of their own the variables cannot be folded away or merged. Broadcasting shows only in known sizes.
  Graph inner;
  Wires variables;
  for (int i = 0; i < call.input_count(); ++i) variables.push_back(inner.add_input(call.sized_input(i).type()));
  const Wires y = call.within(inner).inline_subgraph("body", variables);
  require(y.size() == 1 && y[0].type().is_tensor(), "y must name a tensor");
  require(call.texts("xs").size() <= variables.size(), "xs names more values than the node has inputs");
  variables.resize(call.texts("xs").size());
  inner.set_outputs(differentiate(y[0], variables));
  return splice(inner, call.graph(), joined(call.values(), call.captures()));
}

}  // namespace

OperatorTable gradient_operators() { return {{"ai.onnx.preview.training.Gradient", lower_gradient}}; }

}  // namespace runnel::onnx

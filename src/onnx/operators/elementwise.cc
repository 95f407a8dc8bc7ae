// Arithmetic, comparisons and activations.
#include "ops/elementwise.h"

#include <cmath>

#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Lowering plain(UnaryKind kind) {
  return [kind](const Call& call) { return unary(kind, call.input(0)); };
}

/// Before opset 7, the second input lined up with the first from `axis` on, rather than from the end.
Wire second_operand(const Call& call) {
  const Wire b = call.input(1);
  if (call.opset() >= 7 || !call.has("axis")) return b;
  const int rank = call.input(0).rank();
  Dims shape = b.shape();
  shape.resize(std::max(b.rank(), rank - call.axis("axis", 0, rank)), 1);
  return reshape(b, shape);
}

Lowering plain(BinaryKind kind) {
  return [kind](const Call& call) { return binary(kind, call.input(0), second_operand(call)); };
}

}  // namespace

OperatorTable elementwise_operators() {
  using enum UnaryKind;
  using enum BinaryKind;
  return {
      {"Add", plain(kAdd)},
      {"Sigmoid", plain(kSigmoid)},
  };
}

}  // namespace runnel::onnx

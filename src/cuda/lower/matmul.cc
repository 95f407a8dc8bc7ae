// Matrix products.
#include "ops/matmul.h"

#include "cuda/lower/product.h"

namespace runnel::cuda {
namespace {

Axes last_two_swapped(int rank) {
  Axes order = identity_order(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

Term lower_matmul(const MatMul& /*op*/, const Call& call) {
  Builder& builder = call.builder;
  const DType dtype = call.builder.target().product_type();
  const Term& left = call.operands[0];
  const Term right = builder.without_producer(call.operands[1]);
  const Term b = builder.in_chunks(permuted(right, last_two_swapped(right.shape().rank())), dtype);
  if (b.size() == b.dim(-2) * b.dim(-1)) {  // One matrix serves all rows.
    const int64_t rows = left.size() / left.dim(-1);
    const Term a = builder.in_chunks(reshaped(left, {rows, left.dim(-1)}), dtype);
    return call.result(producer_for({a, reshaped(b, {b.dim(-2), b.dim(-1)}), rows}));
  }

  const auto across_batch = [&](const Term& operand) {
    Shape shape = call.shape;
    shape[shape.rank() - 2] = operand.dim(-2);
    shape.back() = operand.dim(-1);
    return operand.with_layout(operand.layout.broadcast(shape));
  };
  return call.result(producer_for({across_batch(builder.in_chunks(left, dtype)), across_batch(b), left.dim(-2)}));
}

std::optional<WeightForm> matrix_form(const Node& node, int input, const Target& target) {
  if (input != 1) return std::nullopt;
  return WeightForm{target.product_type(), last_two_swapped(node.input(1).rank()), true};
}

}  // namespace

Lowerings matmul_lowerings() {
  return {{.op = MatMul::kName,
           .lower = lower_with(lower_matmul),
           .accepts = has_float32_result,
           .half_inputs = 0b11,
           .weight_form = matrix_form}};
}

}  // namespace runnel::cuda

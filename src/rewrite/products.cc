#include "rewrite/products.h"

#include <algorithm>

#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/views.h"

namespace runnel {

bool is_weighted_product(Wire wire) {
  if (wire.op<Conv>() != nullptr) return wire.operand(1).is_constant();
  return wire.op<MatMul>() != nullptr && wire.operand(1).is_constant() && wire.operand(1).rank() == 2;
}

bool is_per_channel(Wire operand, Wire x) {
  if (operand.rank() > x.rank() || x.rank() == 0) return false;
  if (operand.rank() == 0) return true;
  const auto leading = std::span(operand.shape()).first(operand.rank() - 1);
  return std::ranges::count(leading, Dim(1)) == std::ssize(leading) &&
         (operand.dim(-1) == 1 || operand.dim(-1) == x.dim(-1));
}

Wire as_channel_vector(Wire operand, Wire x) {
  return broadcast_to(reshape(operand, {product(operand.shape())}), {x.dim(-1)});
}

}  // namespace runnel

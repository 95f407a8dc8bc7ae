#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "graph/evaluate.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/views.h"
#include "rewrite/narrow_weights.h"
#include "rewrite/products.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

/// `product + bias`, which nothing else uses; the bias may be missing.
struct Affine {
  Wire product;
  Wire bias;
};

std::optional<Affine> as_affine(Wire wire) {
  if (wire.uses() != 1 || wire.is_constant() || (wire.dtype() != DType::kFloat32 && wire.dtype() != DType::kFloat64)) {
    return std::nullopt;
  }
  if (is_weighted_product(wire)) return Affine{wire, {}};
  if (!is_result_of(wire, BinaryKind::kAdd)) return std::nullopt;
  for (const int side : {0, 1}) {
    const Wire product = wire.operand(side);
    const Wire bias = wire.operand(1 - side);
    if (is_weighted_product(product) && product.uses() == 1 && bias.is_constant() && is_per_channel(bias, product)) {
      return Affine{product, as_channel_vector(bias, product)};
    }
  }
  return std::nullopt;
}

/// Infinite weights would turn an infinite result into NaN.
bool has_infinity(Wire factors) {
  const auto is_infinite = [](double factor) { return std::isinf(factor); };
  return std::ranges::any_of(widen<double>(evaluate_constant(factors)), is_infinite);
}

Wire scale_product(const Affine& affine, Wire factors) {
  const Wire weights = affine.product.operand(1);
  if (affine.product.op<MatMul>() != nullptr && NarrowWeights::of(weights, 1)) return {};  // They are to stay so.
  if (!factors.is_constant() || has_infinity(factors)) return {};
  Dims shape(weights.rank(), 1);
  (affine.product.op<Conv>() != nullptr ? shape.front() : shape.back()) = factors.dim(0);
  const Wire scaled =
      emit(affine.product.producer()->op, {affine.product.operand(0), weights * reshape(factors, shape)});
  return affine.bias ? scaled + affine.bias * factors : scaled;
}

Wire fold_constant_into_product(const Binary& op, const Node& node) {
  for (int side = 0; side < (op.is_commutative() ? 2 : 1); ++side) {
    const Wire x = node.input(side);
    const Wire operand = node.input(1 - side);
    if (!operand.is_constant() || !is_per_channel(operand, x)) continue;
    const std::optional<Affine> affine = as_affine(x);
    if (!affine) continue;
    const Wire vector = as_channel_vector(operand, x);
    switch (op.kind) {
      case BinaryKind::kAdd: return affine->product + (affine->bias ? affine->bias + vector : vector);
      case BinaryKind::kSubtract: return affine->product + (affine->bias ? affine->bias - vector : -vector);
      case BinaryKind::kMultiply: return scale_product(*affine, vector);
      case BinaryKind::kDivide:
        return operand.scalar() ? scale_product(*affine, unary(UnaryKind::kReciprocal, vector)) : Wire();
      default: break;
    }
  }
  return {};
}

/// Exporters flatten the leading axes around a product. Without that, what follows can fuse with it.
Wire reshape_before_product(const Reshape& /*op*/, const Node& node) {
  const std::optional<Affine> affine = as_affine(node.input(0));
  Dims shape = node.output().shape();
  if (!affine || affine->product.op<MatMul>() == nullptr || affine->product.rank() != 2) return {};
  if (shape.size() <= 2 || shape.back() != affine->product.dim(-1) ||
      product(shape) != product(node.input(0).shape())) {
    return {};
  }
  const Wire x = affine->product.operand(0);
  shape.back() = x.dim(-1);
  const Wire y = matmul(reshape(x, shape), affine->product.operand(1));
  return affine->bias ? y + affine->bias : y;
}

Wire fold_pad_into_conv(const Conv& op, const Node& node) {
  const Wire padded = node.input(0);
  const std::optional<Conv> folded = with_padding_of(op, padded, 0);
  return folded ? emit(*folded, {padded.operand(0), node.input(1)}) : Wire();
}

}  // namespace

Rules folding_rules() {
  return {
      rule("fold-constant-into-product", fold_constant_into_product),
      rule("reshape-before-product", reshape_before_product),
      rule("fold-pad-into-conv", fold_pad_into_conv),
  };
}

}  // namespace runnel

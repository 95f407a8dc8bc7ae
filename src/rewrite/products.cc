#include "rewrite/products.h"

#include <algorithm>

#include "ops/matmul.h"
#include "ops/movement.h"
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

bool varies_only_along(Wire operand, int axis, Wire x) {
  const Dim count = product(operand.shape());
  const int own_axis = axis - (x.rank() - operand.rank());
  return count == 1 || (own_axis >= 0 && count == operand.dim(own_axis) && count == x.dim(axis));
}

std::optional<Conv> with_padding_of(const Conv& op, Wire padded, double value) {
  if (padded.op<Pad>() == nullptr || padded.op<Pad>()->mode != Pad::Mode::kConstant) return {};
  if (padded.operand(2).scalar() != value || !padded.operand(1).type().value) return {};
  const Dims amounts = *padded.operand(1).type().contents;
  Conv folded = op;
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const int64_t before = amounts[axis].value();
    const int64_t after = amounts[padded.rank() + axis].value();
    if (before == 0 && after == 0) continue;
    if (axis == 0 || axis == padded.rank() - 1 || std::min(before, after) < 0) return {};
    WindowAxis& along = folded.window[axis - 1];
    if (along.padding != WindowAxis::Padding::kExplicit) return {};
    along.pad_before += before;
    along.pad_after += after;
  }
  return folded;
}

}  // namespace runnel

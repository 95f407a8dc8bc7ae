#include "cuda/lowering.h"

#include <map>

namespace runnel::cuda {
namespace {

bool kernels_can_hold(Wire wire) {
  if (!wire) return true;
  const DType dtype = wire.dtype();
  return wire.type().is_tensor() && (dtype == DType::kBool || (is_integer(dtype) && bit_width(dtype) >= 8) ||
                                     (is_float(dtype) && bit_width(dtype) >= 16));
}

}  // namespace

Term Call::result(Formula formula) const {
  formula.node = &node;
  formula.flops = flops;
  return term_of(dtype, shape, std::move(formula));
}

Term Call::result(Producer producer) const {
  Formula formula = *kernel_result(shape).formula;
  formula.producer = std::make_shared<Producer>(std::move(producer));
  return result(std::move(formula));
}

const Lowering* find_lowering(const Node& node) {
  static const auto kByName = [] {
    std::map<std::string_view, Lowering> by_name;
    for (const Lowerings& family :
         {elementwise_lowerings(), movement_lowerings(), reduction_lowerings(), window_lowerings(), matmul_lowerings(),
          attention_lowerings(), recurrent_lowerings()}) {
      for (const Lowering& lowering : family) by_name.emplace(lowering.op, lowering);
    }
    return by_name;
  }();
  const auto found = kByName.find(node.op.name());
  const bool is_usable = found != kByName.end() && std::ranges::all_of(node.inputs, kernels_can_hold) &&
                         std::ranges::all_of(node.outputs, kernels_can_hold) && found->second.accepts(node);
  return is_usable ? &found->second : nullptr;
}

}  // namespace runnel::cuda

// How core operators become terms. An operator with no row in these tables runs on the CPU.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "cuda/builder.h"
#include "cuda/kernel_writer.h"
#include "graph/infer.h"
#include "ops/elementwise.h"
#include "ops/views.h"

namespace runnel::cuda {

/// One node with its sizes known. Its result has elements, and so have its operands unless its row says otherwise.
struct Call {
  const Node& node;
  Builder& builder;
  InputTypes types;
  Terms operands;  ///< By input. Undefined where it is left out or is a setting.
  Shape shape;     ///< Of the first result.
  DType dtype;
  bool may_be_half;
  double flops;

  bool has(int input) const { return static_cast<bool>(node.input(input)); }
  /// Null if it is left out.
  const Tensor* setting(int input) const { return has(input) ? types[input]->value.get() : nullptr; }

  /// The result, as a formula that each thread computes for itself.
  Term result(Formula formula) const;
  /// The result, as that of a kernel of its own.
  Term result(Producer producer) const;
};

/// How a constant operand lies in device memory.
struct WeightForm {
  DType stored_as;
  Axes order{};  ///< Of its axes, from the outermost; empty for their own.
  /// Whether the innermost axis grows to whole chunks. The operand then has the padded size.
  bool is_in_chunks = false;

  auto operator<=>(const WeightForm&) const = default;
};

struct Lowering {
  std::string_view op;
  std::function<Terms(const Call&)> lower;
  /// Asked only of nodes whose operands and results have types that kernels can hold.
  bool (*accepts)(const Node&) = [](const Node& /*node*/) { return true; };
  /// Bit `i` is set if input `i` is a *setting*: a small tensor whose value planning needs.
  uint32_t settings = 0;
  /// Bit `i` is set if the "fast" precision reads input `i` as float16.
  uint32_t half_inputs = 0;
  /// Whether float16 will do for the operands wherever it does for the result.
  bool passes_half = false;
  bool takes_empty_operands = false;
  std::optional<WeightForm> (*weight_form)(const Node&, int input, const Target&) = nullptr;

  bool is_setting(int input) const { return input < 32 && (settings >> input & 1U) != 0; }
  bool reads_as_half(int input) const { return input < 32 && (half_inputs >> input & 1U) != 0; }
};

using Lowerings = std::vector<Lowering>;

template <Operator T, class Result>
std::function<Terms(const Call&)> lower_with(Result (*lower)(const T&, const Call&)) {
  return [lower](const Call& call) { return Terms{lower(*call.node.op.as<T>(), call)}; };
}

inline bool has_float32_result(const Node& node) { return node.output().dtype() == DType::kFloat32; }

Lowerings elementwise_lowerings();
Lowerings movement_lowerings();
Lowerings reduction_lowerings();
Lowerings window_lowerings();
Lowerings matmul_lowerings();
Lowerings attention_lowerings();
Lowerings recurrent_lowerings();

/// Null if the node has no GPU form.
const Lowering* find_lowering(const Node& node);

/// Source that combines `a` and `b`, of that type, as `Binary` does.
std::string binary_formula(BinaryKind kind, DType dtype);

}  // namespace runnel::cuda

#include "graph/recipes.h"

#include <algorithm>
#include <unordered_map>

#include "base/copy_bytes.h"
#include "graph/evaluate.h"
#include "graph/infer.h"
#include "graph/sources.h"

namespace runnel {
namespace {

/// A view of constant data needs no copy as long as it stays dense.
std::optional<Layout> dense_view(const Node& node, const Layout& input) {
  const Shape shape = shape_of(node.output().shape());
  const std::optional<Layout> layout = node.op.view(InferContext(input_types(node.inputs)), input, shape);
  return layout && layout->is_dense() && shape.count() == input.shape.count() ? layout : std::nullopt;
}

/// What is left of a constant without the dense views at the end of its recipe.
Wire beneath_views(Wire wire) {
  while (wire.producer()->op.is_view() &&
         dense_view(*wire.producer(), Layout::dense(shape_of(wire.operand(0).shape())))) {
    wire = wire.operand(0);
  }
  return wire;
}

}  // namespace

bool is_computed(Wire constant) { return !constant.type().value && beneath_views(constant).op<Literal>() == nullptr; }

Tensor RecipeRunner::temporary(DType dtype, const Shape& shape) {
  constexpr size_t kSmallestBlock = 64 << 10;
  const size_t bytes = checked_multiply(shape.count(), static_cast<int64_t>(element_size(dtype)));
  if (bytes < kSmallestBlock || dtype == DType::kString) return Tensor::empty(dtype, shape);

  // Constants come largest first, so a block that is far too large now would only add to the peak.
  const auto is_free = [](const Block& block) { return block.memory.use_count() == 1; };
  const auto suits = [&](const Block& block) {
    return block.bytes >= bytes && block.bytes <= std::max(3 * bytes, 16 * kSmallestBlock);
  };
  auto found = std::ranges::find_if(blocks_, [&](const Block& block) { return is_free(block) && suits(block); });
  if (found == blocks_.end()) {
    std::erase_if(blocks_, is_free);
    if (const auto* budget = BudgetScope::current(); budget != nullptr && *budget) (*budget)->release_spares();
    found = blocks_.insert(blocks_.end(), {allocate(bytes), bytes});
  }
  return Tensor::wrap(dtype, found->memory.get(), shape, {}, found->memory);
}

Tensor RecipeRunner::read(const StoredTensor& stored) {
  const Bytes& bytes = stored.storage();
  if (reinterpret_cast<uintptr_t>(bytes.data()) % element_size(stored.dtype()) == 0) return stored.tensor();
  Tensor aligned = temporary(stored.dtype(), stored.shape());
  copy_bytes(bytes, aligned.data());
  return aligned;
}

std::vector<Value> RecipeRunner::run_step(const Node& node, std::span<const Value> inputs, Wire last,
                                          const Tensor& destination) {
  if (const auto* literal = node.op.as<Literal>()) return {read(*literal->stored)};
  if (node.op.is_view()) {
    const Tensor& input = inputs[0].tensor();
    if (const std::optional<Layout> layout = dense_view(node, Layout::of(input))) return {view_of(input, *layout)};
  }
  std::vector<Value> outputs;
  for (const Wire& output : node.outputs) {
    const Shape shape = shape_of(output.shape());
    outputs.emplace_back(output == last ? destination.strided(shape) : temporary(output.dtype(), shape));
  }
  const InputTypes types = input_types(node.inputs);
  try {
    evaluate_into(node.op, types, inputs, outputs);
  } catch (const Error& error) {
    fail_at(node, types, error);
  }
  return outputs;
}

void RecipeRunner::run(Wire constant, const Tensor& destination) {
  const Wire last = beneath_views(constant);
  const std::vector<const Node*> recipe = ancestors(last);
  std::unordered_map<int, int> uses_left;
  for (const Node* node : recipe) {
    for (const Wire& input : node->inputs) ++uses_left[input ? input.id() : -1];
  }

  std::unordered_map<int, Value> values;
  for (const Node* node : recipe) {
    std::vector<Value> inputs;
    for (const Wire& input : node->inputs) {
      inputs.push_back(input ? values[input.id()] : Value());
      if (input && --uses_left[input.id()] == 0) values.erase(input.id());
    }
    std::vector<Value> results = run_step(*node, inputs, last, destination);
    for (size_t i = 0; i < results.size(); ++i) values[node->outputs[i].id()] = std::move(results[i]);
  }

  const Tensor& result = values[last.id()].tensor();
  if (result.data() != destination.data()) copy_elements(result, destination.strided(result.shape()));
  for (const Node* node : recipe) {
    if (const auto* literal = node->op.as<Literal>()) literal->stored->release_pages();
  }
}

Tensor stored_constant(Wire constant) {
  if (constant.type().value) return *constant.type().value;
  const StoredTensor& stored = *beneath_views(constant).op<Literal>()->stored;
  const Tensor elements = retained(stored.tensor()).tensor();
  stored.release_pages();
  return elements.strided(shape_of(constant.shape()));
}

}  // namespace runnel

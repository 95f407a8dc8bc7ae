#include "graph/evaluate.h"

#include <algorithm>
#include <unordered_map>

#include "base/checksum.h"
#include "graph/constant_cache.h"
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

std::vector<Value> evaluate_recipe_step(const Node& node, std::span<const Value> inputs) {
  if (const auto* literal = node.op.as<Literal>()) return {literal->stored->tensor()};
  if (node.op.is_view()) {
    const Tensor& input = inputs[0].tensor();
    if (const std::optional<Layout> layout = dense_view(node, Layout::of(input))) return {view_of(input, *layout)};
  }
  const InputTypes types = input_types(node.inputs);
  std::vector<Type> results;
  for (const Wire& output : node.outputs) results.push_back(output.type());
  try {
    return evaluate_as(node.op, types, inputs, results);
  } catch (const Error& error) {
    fail_at(node, types, error);
  }
}

/// Not what the source model holds already, and only types for which any bytes from a file are valid elements.
bool is_worth_caching(Wire wire) {
  const DType dtype = wire.dtype();
  if (wire.type().value || !is_number(dtype) || bit_width(dtype) < 8) return false;
  while (wire.producer()->op.is_view() &&
         dense_view(*wire.producer(), Layout::dense(shape_of(wire.operand(0).shape())))) {
    wire = wire.operand(0);
  }
  return wire.op<Literal>() == nullptr;
}

/// Its place alone tells a constant from the others. The recipe is there to make sure.
ConstantCache::Key key_of(Wire wire, int graph_number) {
  std::string text = fmt::format("{} {}", graph_number, wire.id());
  for (const Node* node : ancestors(wire)) {
    text += fmt::format("\n{} {} {} {}", node->id, node->op, node->output().name(), node->output().type());
  }
  return checksum_of(text);
}

}  // namespace

ActualTypes::ActualTypes(std::span<const Value* const> values) : types_(values.size()), pointers_(values.size()) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != nullptr) pointers_[i] = &(types_[i] = Type::of(*values[i]));
  }
}

void allocate_outputs(std::span<const Type> types, const EvalContext& context) {
  for (int i = 0; i < std::ssize(types); ++i) {
    if (types[i].is_concrete()) context.allocate(i, types[i].dtype, shape_of(types[i].shape));
  }
}

std::vector<Value> evaluate_as(const Op& op, std::span<const Type* const> present, std::span<const Value> inputs,
                               std::span<const Type> results) {
  std::vector<const Value*> input_slots;
  for (size_t i = 0; i < inputs.size(); ++i) input_slots.push_back(present[i] != nullptr ? &inputs[i] : nullptr);
  std::vector<Value> outputs(results.size());
  std::vector<Value*> output_slots;
  for (Value& output : outputs) output_slots.push_back(&output);

  RunContext run;
  const EvalContext context(input_slots, output_slots, run);
  allocate_outputs(results, context);
  op.eval(context);
  return outputs;
}

Tensor evaluate_constant(Wire wire) {
  if (wire.type().value) return *wire.type().value;
  const std::vector<const Node*> recipe = ancestors(wire);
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
    std::vector<Value> results = evaluate_recipe_step(*node, inputs);
    for (size_t i = 0; i < results.size(); ++i) values[node->outputs[i].id()] = std::move(results[i]);
  }

  Tensor result = retained(values[wire.id()]).tensor();
  for (const Node* node : recipe) {
    const auto* literal = node->op.as<Literal>();
    if (literal != nullptr && result.owner() != literal->stored->storage().owner()) literal->stored->release_pages();
  }
  return result;
}

std::vector<Value> evaluate_constants(const Graph& graph, int threads) {
  Wires needed = graph.outputs();
  for (const Node* node : graph.nodes()) {
    if (!node->is_constant) needed.insert(needed.end(), node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(needed, [](Wire wire) { return !wire || !wire.is_constant(); });
  std::ranges::sort(needed, {}, &Wire::id);
  needed.erase(std::unique(needed.begin(), needed.end()), needed.end());

  std::vector<Value> constants(graph.edge_count());
  const std::shared_ptr<ConstantCache> cache = ConstantCache::current();
  const int graph_number = cache ? cache->next_graph() : 0;
  parallel_for(std::ssize(needed), threads, [&](int64_t i, int /*seat*/) {
    const Wire wire = needed[i];
    const auto evaluate = [wire] { return evaluate_constant(wire); };
    constants[wire.id()] = cache && is_worth_caching(wire)
                               ? cache->get(key_of(wire, graph_number), wire.dtype(), shape_of(wire.shape()), evaluate)
                               : evaluate();
  });
  return constants;
}

}  // namespace runnel

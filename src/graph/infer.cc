#include "graph/infer.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "graph/evaluate.h"

namespace runnel {
namespace {

bool is_small(const Type& type) { return type.is_concrete() && shape_of(type.shape).count() <= kSmallTensor; }

void check_sizes(const Type& type) {
  for (const Dim& size : type.shape) {
    require(!size.is_constant() || size.value() >= 0, "the result would have the shape {}", type.shape);
  }
  if (type.is_concrete()) shape_of(type.shape).count();  // Fails on overflow.
}

/// Evaluates an operator on known inputs.
void fold(const Op& op, std::span<const Type* const> inputs, std::vector<Type>& results) {
  std::vector<Value> values;
  for (const Type* input : inputs) values.push_back(input != nullptr ? Value(*input->value) : Value());
  const std::vector<Value> folded = evaluate_as(op, inputs, values, results);
  std::ranges::transform(folded, results.begin(), Type::of);
}

/// Passes symbolic elements through an operator that only moves them, by evaluating it on their positions in a list.
std::optional<Dims> follow(const Op& op, std::span<const Type* const> inputs, const Type& result) {
  Dims elements;
  std::vector<Value> values(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Type* input = inputs[i];
    if (input == nullptr) continue;
    if (!op.traits().moves(i)) {
      if (!input->value) return std::nullopt;
      values[i] = *input->value;
      continue;
    }
    if (!input->is_followable()) return std::nullopt;
    std::vector<int64_t> positions(shape_of(input->shape).count());
    std::iota(positions.begin(), positions.end(), std::ssize(elements));
    values[i] = Tensor::of(positions, shape_of(input->shape));
    const Dims known = input->contents.value_or(Dims(positions.size(), Dim::unknown()));
    elements.insert(elements.end(), known.begin(), known.end());
  }
  if (std::ranges::all_of(elements, &Dim::is_unknown)) return std::nullopt;

  const Type moved_type = Type::tensor(DType::kInt64, result.shape);
  const std::vector<Value> moved = evaluate_as(op, inputs, values, std::span(&moved_type, 1));
  Dims contents;
  for (const int64_t position : moved[0].values<int64_t>()) contents.push_back(elements[position]);
  return contents;
}

/// Numbers wrap to int32 as the elements do. Sizes are taken to fit.
void wrap_contents(Type& type) {
  if (type.dtype != DType::kInt32 || !type.contents) return;
  for (Dim& element : *type.contents) {
    if (element.is_constant()) element = static_cast<int32_t>(element.value());
  }
}

/// Contents that are all numbers make the tensor known.
void settle_contents(Type& type) {
  if (type.value || !type.contents || !all_constant(*type.contents)) return;
  std::vector<int64_t> values;
  for (const Dim& element : *type.contents) values.push_back(element.value());
  type = Type::of(tensor_of(type.dtype, shape_of(type.shape), values));
}

}  // namespace

InputTypes input_types(const Wires& inputs) {
  InputTypes types;
  types.reserve(inputs.size());
  for (const Wire& input : inputs) types.push_back(input ? &input.type() : nullptr);
  return types;
}

InputTypes input_types(const Node& node, std::span<const Type> edges) {
  InputTypes types;
  types.reserve(node.inputs.size());
  for (const Wire& input : node.inputs) types.push_back(input ? &edges[input.id()] : nullptr);
  return types;
}

std::vector<Type> infer_results(const Op& op, std::span<const Type* const> inputs) {
  std::vector<Type> results = op.infer(InferContext(inputs));
  std::ranges::for_each(results, check_sizes);
  if (op.traits().impure || op.traits().self_sizing || !std::ranges::all_of(results, is_small)) return results;
  if (op.traits().lazy && results[0].rank() > 1) return results;

  if (std::ranges::all_of(inputs, [](const Type* input) { return input == nullptr || input->value; })) {
    fold(op, inputs, results);
  } else if (op.traits().moved_inputs != 0 && results[0].is_followable()) {
    results[0].contents = follow(op, inputs, results[0]);
  }
  std::ranges::for_each(results, wrap_contents);
  std::ranges::for_each(results, settle_contents);
  return results;
}

std::vector<Type> infer_edges(const Graph& graph, std::span<const Type> inputs) {
  std::vector<Type> edges(graph.edge_count());
  for (size_t i = 0; i < inputs.size(); ++i) edges[graph.inputs()[i].id()] = inputs[i];
  for (const Node* node : graph.nodes()) {
    if (node->is_constant) {
      for (const Wire& output : node->outputs) edges[output.id()] = output.type();
      continue;
    }
    const InputTypes types = input_types(*node, edges);
    try {
      std::vector<Type> results = infer_results(node->op, types);
      for (size_t i = 0; i < results.size(); ++i) edges[node->outputs[i].id()] = std::move(results[i]);
    } catch (const Error& error) {
      fail_at(*node, types, error);
    }
  }
  return edges;
}

std::vector<Type> infer_outputs(const Graph& graph, std::span<const Type> inputs) {
  const std::vector<Type> edges = infer_edges(graph, inputs);
  std::vector<Type> outputs;
  for (const Wire& output : graph.outputs()) outputs.push_back(edges[output.id()]);
  return outputs;
}

double count_flops(const Node& node, std::span<const Type> edges) {
  const InputTypes inputs = input_types(node, edges);
  const auto is_concrete = [](const Type* type) { return type == nullptr || type->is_concrete(); };
  if (node.outputs.empty() || !std::ranges::all_of(inputs, is_concrete)) return 0;
  const Type& result = edges[node.output().id()];
  return result.is_concrete() ? node.op.flops(InferContext(inputs), shape_of(result.shape)) : 0;
}

void fail_at(const Node& node, std::span<const Type* const> inputs, const Error& error) {
  if (error.code() == ErrorCode::kCancelled || error.code() == ErrorCode::kTimeout) throw error;
  const std::string place = node.origin->nodes.empty() ? std::string(node.op.name()) : join(node.origin->nodes);
  std::string message = fmt::format("node {}: {}", place, error.what());
  if (!node.op.traits().self_sizing) {  // What failed inside a subgraph has listed its own inputs.
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr) continue;
      const std::string& name = node.inputs[i].name();
      message += fmt::format("\n  input {}{}: {}", i, name.empty() ? "" : ", \"" + name + "\"", *inputs[i]);
    }
  }
  throw Error(error.code(), message);
}

}  // namespace runnel

#include "graph/evaluate.h"

#include <algorithm>
#include <atomic>

#include "base/checksum.h"
#include "graph/constant_cache.h"
#include "graph/recipes.h"

namespace runnel {
namespace {

int64_t byte_size(Wire constant) {
  return checked_multiply(shape_of(constant.shape()).count(), static_cast<int64_t>(element_size(constant.dtype())));
}

/// In the order of their first use.
Wires needed_constants(const Graph& graph) {
  Wires needed;
  std::vector<bool> is_listed(graph.edge_count());
  const auto list = [&](Wire wire) {
    if (!wire || !wire.is_constant() || is_listed[wire.id()]) return;
    is_listed[wire.id()] = true;
    needed.push_back(wire);
  };
  for (const Node* node : graph.nodes()) {
    if (!node->is_constant) std::ranges::for_each(node->inputs, list);
  }
  std::ranges::for_each(graph.outputs(), list);
  return needed;
}

/// Only types for which any bytes from a file are valid elements.
bool is_cacheable(Wire wire) { return is_number(wire.dtype()) && bit_width(wire.dtype()) >= 8 && is_computed(wire); }

/// Its place alone tells a constant from the others. The recipe is there to make sure.
ConstantCache::Key key_of(Wire wire, int graph_number) {
  std::vector<uint64_t> facts = {static_cast<uint64_t>(graph_number), static_cast<uint64_t>(wire.id())};
  for (const Node* node : ancestors(wire)) {
    const Wire result = node->output();
    facts.insert(facts.end(), {static_cast<uint64_t>(node->id), checksum_of(node->op.name()),
                               checksum_of(result.name()), static_cast<uint64_t>(result.dtype())});
    for (const Dim& size : result.shape()) facts.push_back(size.value());
  }
  return checksum_of(std::as_bytes(std::span(facts)));
}

/// One block for all, so that small weights too lie on huge pages, and in the order in which runs read them.
void place_together(const Wires& wires, std::vector<Value>& constants) {
  int64_t total = 0;
  for (const Wire& wire : wires) total = checked_add(total, round_up(byte_size(wire), kCacheLine));
  const std::shared_ptr<std::byte> block = allocate(total);
  const std::byte* next = block.get();
  for (const Wire& wire : wires) {
    constants[wire.id()] = Tensor::wrap(wire.dtype(), next, shape_of(wire.shape()), {}, block);
    next += round_up(byte_size(wire), kCacheLine);
  }
}

/// Makes the constant in `place` if that is a tensor already.
void evaluate(Wire constant, Value& place, RecipeRunner& runner) {
  if (!is_computed(constant)) {
    place = stored_constant(constant);
    return;
  }
  if (!place.is_tensor()) place = Tensor::empty(constant.dtype(), shape_of(constant.shape()));
  runner.run(constant, place.tensor());
}

/// The largest first: threads then end together, and the largest temporaries are gone before memory has filled.
void evaluate_all(Wires wires, std::vector<Value>& constants, int threads) {
  std::ranges::stable_sort(wires, std::greater(), byte_size);
  std::atomic<int64_t> next = 0;
  std::vector<RecipeRunner> runners(threads);
  parallel_for(std::ssize(wires), threads, [&](int64_t /*index*/, int seat) {
    const Wire wire = wires[next++];
    evaluate(wire, constants[wire.id()], runners[seat]);
  });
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

void evaluate_into(const Op& op, std::span<const Type* const> present, std::span<const Value> inputs,
                   std::span<Value> outputs) {
  std::vector<const Value*> input_slots;
  for (size_t i = 0; i < inputs.size(); ++i) input_slots.push_back(present[i] != nullptr ? &inputs[i] : nullptr);
  std::vector<Value*> output_slots;
  for (Value& output : outputs) output_slots.push_back(&output);
  RunContext run;
  op.eval(EvalContext(input_slots, output_slots, run));
}

std::vector<Value> evaluate_as(const Op& op, std::span<const Type* const> present, std::span<const Value> inputs,
                               std::span<const Type> results) {
  std::vector<Value> outputs;
  for (const Type& type : results) {
    outputs.push_back(type.is_concrete() ? Tensor::empty(type.dtype, shape_of(type.shape)) : Value());
  }
  evaluate_into(op, present, inputs, outputs);
  return outputs;
}

Tensor evaluate_constant(Wire wire) {
  Value value;
  RecipeRunner runner;
  evaluate(wire, value, runner);
  return value.tensor();
}

std::vector<Value> evaluate_constants(const Graph& graph, int threads) {
  std::vector<Value> constants(graph.edge_count());
  evaluate_all(needed_constants(graph), constants, threads);
  return constants;
}

std::vector<Value> evaluate_weights(const Graph& graph, int threads) {
  const std::shared_ptr<ConstantCache> cache = ConstantCache::current();
  if (!cache) return evaluate_constants(graph, threads);
  const int graph_number = cache->next_graph();
  std::vector<Value> constants(graph.edge_count());
  Wires missing;
  Wires to_cache;
  std::vector<ConstantCache::Key> keys;
  for (const Wire& wire : needed_constants(graph)) {
    if (is_cacheable(wire)) {
      const ConstantCache::Key key = key_of(wire, graph_number);
      if (std::optional<Tensor> saved = cache->find(key, wire.dtype(), shape_of(wire.shape()))) {
        constants[wire.id()] = *std::move(saved);
        continue;
      }
      to_cache.push_back(wire);
      keys.push_back(key);
    }
    missing.push_back(wire);
  }
  place_together(to_cache, constants);
  evaluate_all(missing, constants, threads);
  for (size_t i = 0; i < keys.size(); ++i) cache->note(keys[i], constants[to_cache[i].id()].tensor());
  return constants;
}

}  // namespace runnel

#include "ops/control.h"

#include <algorithm>

#include "base/elements.h"
#include "base/lock.h"
#include "graph/infer.h"

namespace runnel {
namespace {

std::vector<Type> types_from(const InferContext& c, int first) {
  std::vector<Type> types;
  for (int input = first; input < c.size(); ++input) types.push_back(c.type(input));
  return types;
}

std::vector<Value> values_from(const EvalContext& c, int first) {
  std::vector<Value> values;
  values.reserve(c.size());
  for (int input = first; input < c.size(); ++input) values.push_back(c.value(input));
  return values;
}

bool is_true(const Value& value) { return only_element<int64_t>(value.tensor()) != 0; }

bool always_fails(const Graph& graph) {
  const auto fails = [](const Node* node) { return node->op.as<Fail>() != nullptr; };
  return graph.is_impure() && std::ranges::any_of(graph.nodes(), fails);
}

/// None for a subgraph that would fail, which is an error only if it runs.
std::optional<std::vector<Type>> try_infer(const Graph& graph, std::span<const Type> inputs) {
  if (always_fails(graph)) return std::nullopt;
  try {
    return infer_outputs(graph, inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// What holds of a subgraph's outputs whatever its inputs.
std::vector<Type> loosest_outputs(const Graph& graph) {
  std::vector<Type> types;
  for (const Wire& output : graph.outputs()) types.push_back(without_sizes(output.type()));
  return types;
}

/// Runs a subgraph whose outputs are the node's, offering it the memory that the node has for them.
void run_in_place(const EvalContext& c, const std::shared_ptr<const Graph>& graph, std::span<const Value> inputs) {
  std::vector<Value> results;
  results.reserve(c.output_count());
  for (int i = 0; i < c.output_count(); ++i) results.push_back(c.output_value(i));
  c.call(graph, inputs, results);
  for (int i = 0; i < c.output_count(); ++i) c.set_output(i, results[i]);
}

/// After no rounds, the stacks still have the sizes that their items would have had: what follows was inferred so.
void stack_nothing(const EvalContext& c, const Loop& loop, std::span<const Value> body_inputs) {
  std::vector<Type> inputs;
  for (const Value& input : body_inputs) {
    inputs.push_back(inputs.size() < 2 ? Type::of(input).plain() : Type::of(input));
  }
  const std::optional<std::vector<Type>> inferred = try_infer(*loop.body, inputs);
  for (int output = loop.carried; output < c.output_count(); ++output) {
    if (c.output_value(output).is_tensor()) continue;
    const Type& item = inferred ? (*inferred)[1 + output] : loop.body->outputs()[1 + output].type();
    Shape shape = {0};
    for (const Dim& size : item.shape) shape.push_back(size.is_constant() ? size.value() : 0);
    c.allocate(output, item.dtype == DType::kUndefined ? DType::kFloat32 : item.dtype, shape);
  }
}

void stack(const EvalContext& c, int output, const std::vector<Tensor>& items) {
  Shape shape = {std::ssize(items)};
  for (const int64_t size : items[0].shape()) shape.push_back(size);
  const Tensor& stacked = c.allocate(output, items[0].dtype(), shape);
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    require(items[i].dtype() == stacked.dtype() && items[i].shape() == items[0].shape(),
            "cannot stack {} from round {} on {}", items[i], i, items[0]);
    copy_elements(items[i], stacked.strided(items[i].shape(), {}, i * items[i].size()));
  }
}

void append_key(std::string& key, const Value& value, Deferred::Need need) {
  using enum Deferred::Need;
  if (need == kNothing || need == kConstant) return;
  if (!value.is_tensor()) {
    key += to_string(without_sizes(Type::of(value))) + ";";
    return;
  }
  const Tensor& tensor = value.tensor();
  key += {static_cast<char>(tensor.dtype()), static_cast<char>(tensor.rank())};
  if (need == kRank) return;
  key += to_string(tensor.shape());
  if (need == kShape) return;
  if (tensor.dtype() != DType::kString) {
    key.append(tensor.data<char>(), tensor.byte_size());
    return;
  }
  for (const std::string& text : tensor.values<std::string>()) key += fmt::format("{}:{}", text.size(), text);
}

std::shared_ptr<const Graph> find_variant(Deferred::Variants& variants, const std::string& key) {
  const Lock lock(variants.mutex);
  const auto found = variants.graphs.find(key);
  return found != variants.graphs.end() ? found->second : nullptr;
}

/// Gives another thread's graph, if that was first.
std::shared_ptr<const Graph> keep_variant(Deferred::Variants& variants, const std::string& key,
                                          const std::shared_ptr<const Graph>& graph) {
  constexpr size_t kMostVariants = 64;
  const Lock lock(variants.mutex);
  if (variants.graphs.size() == kMostVariants) variants.graphs.clear();
  return variants.graphs.try_emplace(key, graph).first->second;
}

}  // namespace

std::vector<Type> If::infer(const InferContext& c) const {
  const Type& condition = c.tensor(0, kBools);
  c.expect_one_element(0);
  const std::vector<Type> inputs = types_from(c, 1);
  std::optional<std::vector<Type>> results;
  for (const bool branch : {true, false}) {
    if (condition.value && is_true(*condition.value) != branch) continue;
    const auto types = try_infer(branch ? *then_branch : *else_branch, inputs);
    if (!types) continue;
    if (!results) results = types;
    std::ranges::transform(*results, *types, results->begin(), common_type);
  }
  if (results) return *results;

  // The run will fail. Until then, what follows needs the ranks that it was lowered for.
  return loosest_outputs(always_fails(*then_branch) ? *else_branch : *then_branch);
}

void If::eval(const EvalContext& c) const {
  run_in_place(c, is_true(c.value(0)) ? then_branch : else_branch, values_from(c, 1));
}

std::vector<Type> Loop::infer(const InferContext& c) const {
  if (c.has(0)) c.tensor(0, kIndices);
  if (c.has(1)) c.tensor(1, kBools);
  std::vector<Type> inputs = types_from(c, 2);
  inputs.insert(inputs.begin(), {body->inputs()[0].type(), body->inputs()[1].type()});
  const std::span<Type> states = std::span(inputs).subspan(2, carried);
  for (Type& state : states) state = state.plain();

  // Forget whatever a round changes, until a round changes nothing.
  std::vector<Type> outputs;
  for (bool settled = false; !settled;) {
    outputs = try_infer(*body, inputs).value_or(loosest_outputs(*body));
    settled = true;
    for (int i = 0; i < carried; ++i) {
      const Type common = common_type(states[i], outputs[i + 1]);
      settled &= same_form(common, states[i]);
      states[i] = common;
    }
  }

  const bool runs_to_the_count =
      c.has(0) && (!c.has(1) || (c.type(1).contents == Dims{1} && outputs[0].contents == Dims{1}));
  const Dim rounds = runs_to_the_count ? max(c.integers(0).at(0), 0) : Dim::unknown();
  std::vector<Type> results(states.begin(), states.end());
  for (Type item : std::span(outputs).subspan(1 + carried)) {
    item.shape.insert(item.shape.begin(), rounds);
    results.push_back(item.is_tensor() ? Type::tensor(item.dtype, item.shape) : Type());
  }
  return results;
}

void Loop::eval(const EvalContext& c) const {
  const int64_t most_rounds = c.has(0) ? only_element<int64_t>(c.input(0)) : INT64_MAX;
  bool go_on = !c.has(1) || is_true(c.value(1));
  int64_t round = 0;
  std::vector<Value> inputs = values_from(c, 2);
  inputs.insert(inputs.begin(), {Tensor::wrap(DType::kInt64, &round, {}), Tensor::wrap(DType::kBool, &go_on, {})});

  std::vector<Value> results(body->outputs().size());
  std::vector<std::vector<Tensor>> stacks(results.size() - 1 - carried);
  for (; go_on && round < most_rounds; ++round) {
    c.run().check_interrupt();
    c.call(body, inputs, results);
    go_on = !c.has(1) || is_true(results[0]);
    for (int i = 0; i < carried; ++i) std::swap(inputs[2 + i], results[1 + i]);
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[1 + carried + i].tensor());
    for (Value& result : results) {  // What nothing else refers to is on offer to the next round.
      if (round == 0 || !is_exclusive(result)) result = {};
    }
  }

  for (int i = 0; i < carried; ++i) c.set_output(i, inputs[2 + i]);
  if (round == 0 && !stacks.empty()) return stack_nothing(c, *this, inputs);
  for (int i = 0; i < std::ssize(stacks); ++i) stack(c, carried + i, stacks[i]);
}

void Deferred::eval(const EvalContext& c) const {
  const std::vector<Value> inputs = values_from(c, 0);
  std::string key;
  for (size_t i = 0; i < inputs.size(); ++i) append_key(key, inputs[i], needs[i]);

  std::shared_ptr<const Graph> graph = find_variant(*variants, key);
  if (!graph) graph = keep_variant(*variants, key, lower(inputs));  // Unlocked, since it may call a custom operator.
  run_in_place(c, graph, inputs);
}

}  // namespace runnel

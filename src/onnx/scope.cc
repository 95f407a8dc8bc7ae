#include "onnx/scope.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

using Need = Deferred::Need;

/// The nodes that wait for run time, with what is known at load of each value that they read.
struct Remainder {
  SourceGraph source;
  std::vector<Type> types;
  std::vector<Need> needs;
  std::shared_ptr<const Environment> environment;

  std::shared_ptr<const Graph> operator()(std::span<const Value> values) const {
    const auto graph = std::make_shared<Graph>();
    Bindings bindings;
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& name = source.inputs[i].name;
      const Wire input = graph->add_input(type_to_assume(i, values[i]), name);
      // The caller may change a pinned value later, so the graph gets a copy.
      const Value value = needs[i] == Need::kValue ? values[i].clone() : values[i];
      bindings.emplace_back(name, needs[i] >= Need::kValue ? graph->constant(value.tensor()) : input);
    }
    graph->set_outputs(lower_into(*graph, source, bindings, environment));
    return graph;
  }

  Type type_to_assume(size_t input, const Value& value) const {
    if (needs[input] == Need::kNothing) return types[input];
    return needs[input] == Need::kRank ? without_sizes(Type::of(value)) : Type::of(value);
  }
};

class Scope {
 public:
  Scope(Graph& graph, const SourceGraph& source, const Bindings& bindings,
        std::shared_ptr<const Environment> environment)
      : graph_(graph), source_(source), environment_(std::move(environment)) {
    for (const auto& [name, wire] : bindings) {
      if (!source.initializers.contains(name)) wires_[name] = wire;
    }
  }

  Wires lower() {
    for (const NodePtr& node : needed_nodes(source_)) {
      if (!try_lower(*node)) defer(node);
    }
    if (!waiting_.empty()) add_deferred_node();
    Wires outputs;
    for (const TensorInfo& output : source_.outputs) outputs.push_back(lookup(output.name, "the graph's output"));
    return outputs;
  }

 private:
  Wire lookup(const std::string& name, std::string_view user) {
    Wire& wire = wires_[name];
    if (wire) return wire;
    const auto initializer = source_.initializers.find(name);
    if (initializer == source_.initializers.end()) {
      fail(ErrorCode::kInvalidModel, "{} \"{}\" is not an input, a weight or the output of any node", user, name);
    }
    wire = graph_.constant(initializer->second);
    if (wire.name().empty()) wire.set_name(name);
    return wire;
  }

  Wire operand(const SourceNode& node, const std::string& name) {
    if (name.empty()) return {};
    const auto found = wires_.find(name);
    return found != wires_.end() ? found->second : lookup(name, fmt::format("node {}: its input", node));
  }

  bool must_wait_for(const SourceNode& node, const std::string& name) {
    return waiting_names_.contains(name) || (!name.empty() && operand(node, name).type().kind == Type::Kind::kUnknown);
  }

  bool try_lower(const SourceNode& node) {
    const std::vector<std::string> captured = captured_names(node);
    const auto must_wait = [&](const std::string& name) { return must_wait_for(node, name); };
    if (std::ranges::any_of(node.inputs, must_wait) || std::ranges::any_of(captured, must_wait)) return false;

    Wires inputs;
    for (const std::string& name : node.inputs) inputs.push_back(operand(node, name));
    Bindings captures;
    for (const std::string& name : captured) captures.emplace_back(name, operand(node, name));
    graph_.set_origin(std::make_shared<Origin>(Origin{.nodes = {to_string(node)}}));
    try {
      define_outputs(node, lowering_of(node)(Call(node, graph_, inputs, captures, environment_)).wires);
      return true;
    } catch (const Postponed& postponed) {
      record_need(node, inputs, postponed);
      return false;
    } catch (const Error& error) {
      fail_at(node, inputs, error);
    }
  }

  /// The need falls on the input in question, or on those that it was computed from.
  void record_need(const SourceNode& node, const Wires& inputs, const Postponed& postponed) {
    std::unordered_set<int> seen;
    for (Wires todo = {postponed.wire}; !todo.empty();) {
      const Wire wire = todo.back();
      todo.pop_back();
      if (!wire || wire.is_constant() || !seen.insert(wire.id()).second) continue;
      if (const auto found = std::ranges::find(inputs, wire); found != inputs.end()) {
        Need& need = needs_[node.inputs[found - inputs.begin()]];
        need = std::max(need, postponed.need);
      } else if (wire.producer() != nullptr) {
        todo.insert(todo.end(), wire.producer()->inputs.begin(), wire.producer()->inputs.end());
      }
    }
  }

  void define_outputs(const SourceNode& node, const Wires& results) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      require(i < results.size() && results[i], "it has no output {}", i);
      if (results[i].name().empty()) results[i].set_name(name);
      wires_[name] = results[i];
    }
  }

  [[noreturn]] static void fail_at(const SourceNode& node, const Wires& inputs, const Error& error) {
    std::string message = fmt::format("node {}: {}", node, error.what());
    const bool came_from_within = std::string_view(error.what()).starts_with("node ");
    for (size_t i = 0; i < inputs.size() && !came_from_within; ++i) {
      if (inputs[i]) message += fmt::format("\n  input {}, \"{}\": {}", i, node.inputs[i], inputs[i].type());
    }
    throw Error(error.code(), message);
  }

  void defer(const NodePtr& node) {
    for (const auto& names : {node->inputs, captured_names(*node)}) {
      for (const std::string& name : names) {
        if (name.empty() || waiting_names_.contains(name)) continue;
        const Wire wire = operand(*node, name);
        Need& need = needs_[name];
        if (wire.is_constant()) need = Need::kConstant;
        if (wire.type().kind == Type::Kind::kUnknown) need = std::max(need, Need::kRank);
      }
    }
    waiting_.push_back(node);
    for (const std::string& name : node->outputs) {
      if (!name.empty()) waiting_names_.insert(name);
    }
  }

  void add_deferred_node() {
    Remainder remainder{.source = {.nodes = waiting_}, .types = {}, .needs = {}, .environment = environment_};
    Wires inputs;
    for (const auto& [name, need] : needs_) {
      inputs.push_back(wires_.at(name));
      remainder.source.inputs.push_back({.name = name});
      remainder.types.push_back(inputs.back().type().plain());
      remainder.needs.push_back(need);
    }
    for (const TensorInfo& output : source_.outputs) {
      if (waiting_names_.erase(output.name) != 0) remainder.source.outputs.push_back(output);
    }
    for_each_tensor(remainder.source, [](StoredTensor& tensor) { tensor.detach(); });

    graph_.set_origin(std::make_shared<Origin>(Origin{.nodes = {to_string(*waiting_[0]) + " and what follows it"}}));
    const auto count = static_cast<int>(remainder.source.outputs.size());
    const Wires results = graph_.add(Deferred{remainder.needs, count, remainder}, inputs);
    for (int i = 0; i < count; ++i) wires_[remainder.source.outputs[i].name] = results[i];
  }

  Graph& graph_;
  const SourceGraph& source_;
  std::shared_ptr<const Environment> environment_;
  std::unordered_map<std::string, Wire> wires_;
  std::vector<NodePtr> waiting_;
  std::unordered_set<std::string> waiting_names_;
  std::map<std::string, Need> needs_;  // Of each value that a waiting node reads from the others.
};

}  // namespace

Wires lower_into(Graph& graph, const SourceGraph& source, const Bindings& bindings,
                 const std::shared_ptr<const Environment>& environment) {
  return Scope(graph, source, bindings, environment).lower();
}

}  // namespace runnel::onnx

#include "onnx/source.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace runnel::onnx {
namespace {

template <class T, class Visitor>
void for_each_attribute(const SourceNode& node, const Visitor& visit) {
  for (const Attribute& attribute : node.attributes) {
    if (const T* value = std::get_if<T>(&attribute.value)) visit(**value);
  }
}

std::vector<std::string> names_read_by(const SourceNode& node) {
  std::vector<std::string> names = captured_names(node);
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  return names;
}

void add_free_names(const SourceGraph& graph, std::set<std::string>& free) {
  std::unordered_set<std::string_view> defined = {""};
  for (const TensorInfo& input : graph.inputs) defined.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) defined.insert(name);
  for (const NodePtr& node : graph.nodes) defined.insert(node->outputs.begin(), node->outputs.end());

  const auto use = [&](const std::string& name) {
    if (!defined.contains(name)) free.insert(name);
  };
  for (const NodePtr& node : graph.nodes) std::ranges::for_each(names_read_by(*node), use);
  for (const TensorInfo& output : graph.outputs) use(output.name);
}

/// A depth-first walk from nodes to what they read, without recursion, since chains can be very long.
class DependencyWalk {
 public:
  explicit DependencyWalk(const SourceGraph& graph) : graph_(graph), states_(graph.nodes.size(), kUnseen) {
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      for (const std::string& name : graph.nodes[index]->outputs) {
        if (name.empty() || producers_.emplace(name, index).second) continue;
        fail(ErrorCode::kInvalidModel, "node {}: \"{}\" is also the output of another node", *graph.nodes[index], name);
      }
    }
  }

  void visit(const std::string& name) {
    if (const auto found = producers_.find(name); found != producers_.end()) visit(found->second);
  }

  void visit(size_t root) {
    for (std::vector<size_t> stack = {root}; !stack.empty();) {
      const size_t index = stack.back();
      if (states_[index] == kUnseen) {
        states_[index] = kOpen;
        push_producers(*graph_.nodes[index], stack);
        continue;
      }
      if (states_[index] == kOpen) order_.push_back(index);
      states_[index] = kDone;
      stack.pop_back();
    }
  }

  void start_over() {
    std::ranges::fill(states_, kUnseen);
    order_.clear();
  }

  /// The nodes visited, each after its producers.
  const std::vector<size_t>& order() const { return order_; }

 private:
  enum State : uint8_t { kUnseen, kOpen, kDone };

  void push_producers(const SourceNode& node, std::vector<size_t>& stack) const {
    for (const std::string& name : names_read_by(node)) {
      const auto found = producers_.find(name);
      if (found == producers_.end()) continue;
      if (states_[found->second] == kOpen) fail(ErrorCode::kInvalidModel, "node {} depends on itself", node);
      stack.push_back(found->second);
    }
  }

  const SourceGraph& graph_;
  std::unordered_map<std::string_view, size_t> producers_;
  std::vector<State> states_;
  std::vector<size_t> order_;
};

}  // namespace

TensorInfo as_shown(TensorInfo info) {
  if (!info.alias.empty()) std::swap(info.name, info.alias);
  return info;
}

std::string canonical_domain(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

std::string qualified_type(const SourceNode& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

std::string to_string(const SourceNode& node) {
  if (node.name.empty()) return fmt::format("#{} ({})", node.position, qualified_type(node));
  return fmt::format("\"{}\" ({})", node.name, qualified_type(node));
}

int64_t opset_of(const Opsets& opsets, const SourceNode& node) {
  const auto found = opsets.find(node.domain);
  return found != opsets.end() ? found->second : 1;
}

std::vector<std::string> captured_names(const SourceNode& node) {
  std::set<std::string> free;
  for_each_attribute<GraphPtr>(node, [&](const SourceGraph& graph) { add_free_names(graph, free); });
  return {free.begin(), free.end()};
}

std::vector<NodePtr> needed_nodes(const SourceGraph& graph) {
  DependencyWalk walk(graph);
  for (const TensorInfo& output : graph.outputs) walk.visit(output.name);
  std::vector<size_t> needed = walk.order();
  std::ranges::sort(needed);

  // Starting from each in turn keeps the stored order wherever it is a valid one.
  walk.start_over();
  for (const size_t index : needed) walk.visit(index);
  std::vector<NodePtr> nodes;
  for (const size_t index : walk.order()) nodes.push_back(graph.nodes[index]);
  return nodes;
}

void for_each_graph(const SourceGraph& graph, FunctionRef<void(const SourceGraph&)> visit) {
  visit(graph);
  for (const NodePtr& node : graph.nodes) {
    for_each_attribute<GraphPtr>(*node, [&](const SourceGraph& inner) { for_each_graph(inner, visit); });
  }
}

void for_each_tensor(const SourceGraph& graph, FunctionRef<void(StoredTensor&)> visit) {
  for_each_graph(graph, [&](const SourceGraph& each) {
    for (const auto& [name, tensor] : each.initializers) visit(*tensor);
    for (const NodePtr& node : each.nodes) for_each_attribute<TensorPtr>(*node, visit);
  });
}

}  // namespace runnel::onnx

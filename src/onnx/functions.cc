#include "onnx/functions.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "base/error.h"
#include "onnx/reader.h"

namespace runnel::onnx {
namespace {

/// How a function's body reads at one call. The main graph's frame changes nothing.
struct Frame {
  const SourceNode* caller = nullptr;
  const Function* function = nullptr;
  /// The caller's names for the function's inputs. All other names get the prefix.
  std::unordered_map<std::string, std::string> arguments{};
  std::string prefix{};

  std::string rename(const std::string& name) const {
    const auto found = arguments.find(name);
    if (found != arguments.end()) return found->second;
    return name.empty() ? name : prefix + name;
  }

  const Attribute* find_attribute(const std::string& name) const {
    if (caller == nullptr) return nullptr;
    for (const std::vector<Attribute>* list : {&caller->attributes, &function->defaults}) {
      const auto found = std::ranges::find(*list, name, &Attribute::name);
      if (found != list->end()) return &*found;
    }
    return nullptr;
  }
};

class Inliner {
 public:
  explicit Inliner(const std::vector<Function>& functions) {
    for (const Function& function : functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  SourceGraph expand_graph(const SourceGraph& graph, const Frame& frame, int depth) {
    SourceGraph result{graph.inputs, graph.outputs};
    for (TensorInfo& input : result.inputs) input.name = frame.rename(input.name);
    for (TensorInfo& output : result.outputs) output.name = frame.rename(output.name);
    for (const auto& [name, tensor] : graph.initializers) result.initializers[frame.rename(name)] = tensor;
    expand_nodes(graph.nodes, frame, depth, result.nodes);
    return result;
  }

 private:
  /// A few small functions that each call the next twice could otherwise fill all memory.
  static constexpr int64_t kMostNodes = 1 << 20;

  void expand_nodes(const std::vector<NodePtr>& nodes, const Frame& frame, int depth, std::vector<NodePtr>& into) {
    if (depth > kMostNesting) {
      fail(ErrorCode::kInvalidModel, "functions call themselves, or are nested over {} deep", kMostNesting);
    }
    for (const NodePtr& stored : nodes) {
      if (frame.caller != nullptr && ++node_count_ > kMostNodes) {
        fail(ErrorCode::kUnsupported, "its functions make over {} nodes", kMostNodes);
      }
      SourceNode node = instantiate(*stored, frame, depth);
      const auto called = functions_.find({node.domain, node.op_type, node.overload});
      if (called != functions_.end()) {
        expand_call(node, *called->second, depth, into);
      } else {
        into.push_back(std::make_shared<SourceNode>(std::move(node)));
      }
    }
  }

  SourceNode instantiate(SourceNode node, const Frame& frame, int depth) {
    for (std::string& name : node.inputs) name = frame.rename(name);
    for (std::string& name : node.outputs) name = frame.rename(name);
    if (frame.caller != nullptr) {
      const std::string& place = frame.caller->name.empty() ? frame.function->name : frame.caller->name;
      node.name = place + "/" + (node.name.empty() ? fmt::format("#{}", node.position) : node.name);
    }
    for (Attribute& attribute : std::exchange(node.attributes, {})) {
      if (!attribute.reference.empty()) {
        if (const Attribute* given = frame.find_attribute(attribute.reference)) {
          node.attributes.push_back({attribute.name, given->value});
        }
        continue;
      }
      if (auto* inner = std::get_if<GraphPtr>(&attribute.value)) {
        *inner = std::make_shared<SourceGraph>(expand_graph(**inner, frame, depth + 1));
      }
      node.attributes.push_back(std::move(attribute));
    }
    return node;
  }

  void expand_call(const SourceNode& call, const Function& function, int depth, std::vector<NodePtr>& into) {
    const SourceGraph& body = function.body;
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size()) {
      fail(ErrorCode::kInvalidModel, "node {}: it has more inputs or outputs than its function", call);
    }
    Frame frame{&call, &function, {}, fmt::format("{}#{}/", function.name, call_count_++)};
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      frame.arguments[body.inputs[i].name] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    expand_nodes(body.nodes, frame, depth + 1, into);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      into.push_back(std::make_shared<SourceNode>(SourceNode{.name = call.name,
                                                             .op_type = "Identity",
                                                             .inputs = {frame.rename(body.outputs[i].name)},
                                                             .outputs = {call.outputs[i]},
                                                             .position = call.position}));
    }
  }

  std::map<std::tuple<std::string, std::string, std::string>, const Function*> functions_;
  int64_t call_count_ = 0;
  int64_t node_count_ = 0;
};

}  // namespace

SourceGraph inline_functions(const SourceGraph& graph, const std::vector<Function>& functions) {
  return Inliner(functions).expand_graph(graph, {}, 0);
}

SourceGraph with_prefix(const SourceGraph& graph, const std::string& prefix) {
  const SourceNode caller{.name = prefix};
  const Function function;
  return Inliner({}).expand_graph(graph, {&caller, &function, {}, prefix + "/"}, 0);
}

}  // namespace runnel::onnx

// The source graph: a model as ONNX nodes. Every reader produces this, and one lowering takes it from there.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/function_ref.h"
#include "graph/stored_tensor.h"
#include "runnel/info.hpp"

namespace runnel::onnx {

struct SourceGraph;

using TensorPtr = std::shared_ptr<StoredTensor>;
using GraphPtr = std::shared_ptr<const SourceGraph>;

struct Attribute {
  std::string name;
  /// Empty for a kind of attribute that no operator takes.
  std::variant<std::monostate, int64_t, double, std::string, TensorPtr, GraphPtr, TensorInfo, std::vector<int64_t>,
               std::vector<double>, std::vector<std::string>>
      value;
  /// Within a function, the attribute of its caller that gives the value.
  std::string reference{};
};

struct SourceNode {
  std::string name{};
  std::string domain{};  ///< Empty for the standard's own.
  std::string op_type{};
  std::vector<std::string> inputs{};  ///< An empty name leaves an optional one out.
  std::vector<std::string> outputs{};
  std::vector<Attribute> attributes{};
  int position = 0;        ///< In its graph, as stored.
  std::string overload{};  ///< Tells apart the functions of one name.
};

using NodePtr = std::shared_ptr<const SourceNode>;

struct SourceGraph {
  std::vector<TensorInfo> inputs{};  ///< Without those that have an initializer.
  std::vector<TensorInfo> outputs{};
  std::map<std::string, TensorPtr> initializers{};
  std::vector<NodePtr> nodes{};  ///< In any order.
};

/// The version of each domain that a model uses.
using Opsets = std::map<std::string, int64_t>;

struct SourceModel {
  int64_t ir_version = 0;
  Opsets opsets{};
  std::string producer{};
  Metadata metadata{};
  /// Its inputs and outputs are named as its values. One with an alias is shown to users under that: see `as_shown`.
  SourceGraph graph{};
  /// The entry points of the file, of which `graph` is one.
  std::vector<std::string> signatures{};
  /// The first value of each variable. The graph's last inputs take the variables, and its last outputs update them.
  std::vector<TensorPtr> variables{};
};

/// With the alias, if any, as the name. Unlike the names of values, an output's alias may be an input's too.
TensorInfo as_shown(TensorInfo info);

/// As in `"conv1" (Conv)`, or `#3 (Conv)` for a node with no name.
std::string to_string(const SourceNode& node);

/// As `SourceNode::domain` has it: the standard's own is empty.
std::string canonical_domain(std::string_view domain);

/// The operator's name, after its domain if it has one.
std::string qualified_type(const SourceNode& node);

/// The version of the node's domain. Models older than opsets have the first.
int64_t opset_of(const Opsets& opsets, const SourceNode& node);

/// The names that a node's subgraphs use from outside themselves, sorted.
std::vector<std::string> captured_names(const SourceNode& node);

/// The nodes that the graph's outputs need, each after those that it reads from. A cycle is an error.
std::vector<NodePtr> needed_nodes(const SourceGraph& graph);

/// Visits a graph and all the subgraphs within it.
void for_each_graph(const SourceGraph& graph, FunctionRef<void(const SourceGraph&)> visit);

/// Visits each initializer and tensor attribute, subgraphs included.
void for_each_tensor(const SourceGraph& graph, FunctionRef<void(StoredTensor&)> visit);

}  // namespace runnel::onnx

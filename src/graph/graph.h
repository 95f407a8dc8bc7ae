// The core graph.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/op.h"
#include "graph/origin.h"

namespace runnel {

class Graph;
class StoredTensor;
struct Node;

/// One value of a graph: an input, or a result of a node.
struct Edge {
  Graph* graph = nullptr;
  Node* producer = nullptr;  ///< Null for an input.
  int id = 0;                ///< Counts the graph's edges from 0.
  int uses = 0;
  Type type{};
  std::string name{};  ///< As the source model calls it; may be empty.
};

/// A handle on an edge. A null wire stands for an optional input that is left out, or for "no match".
class Wire {
 public:
  Wire() = default;
  explicit Wire(Edge* edge) : edge_(edge) {}

  explicit operator bool() const { return edge_ != nullptr; }
  bool operator==(const Wire&) const = default;

  Graph& graph() const { return *edge_->graph; }
  int id() const { return edge_->id; }
  const std::string& name() const { return edge_->name; }
  void set_name(std::string_view name) const { edge_->name = name; }

  const Type& type() const { return edge_->type; }
  DType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  const Dim& dim(int axis) const { return type().dim(axis); }

  const Node* producer() const { return edge_->producer; }
  /// The producer's operator, if it is a `T`.
  template <Operator T>
  const T* op() const;
  /// One of the producer's inputs.
  Wire operand(int input) const;

  /// How often live nodes and the graph's outputs refer to it.
  int uses() const { return edge_->uses; }
  /// Whether it depends on no input. The nodes behind a large constant are its recipe, and run only when a plan needs
  /// it. A small constant that is made from a large one is a recipe too, so only `type().value` says what is known.
  bool is_constant() const;
  /// The number, if this is a known tensor of one element.
  std::optional<double> scalar() const;

 private:
  friend class Graph;
  Edge* edge_ = nullptr;
};

using Wires = std::vector<Wire>;

struct Node {
  Op op;
  Wires inputs;
  Wires outputs{};
  std::shared_ptr<const Origin> origin{};
  int id = 0;  ///< Counts the graph's nodes from 0, in an order in which they can run.
  bool is_constant = false;
  bool is_impure = false;
  int holds = 0;  ///< The uses of all its outputs, and one more if it is impure.

  Wire input(int index) const { return index < std::ssize(inputs) ? inputs[index] : Wire(); }
  Wire output() const { return outputs[0]; }
};

/// Nodes are only ever added, and each is checked as it is. A node is *live* while an output depends on it; rewriting
/// builds a new graph from the live nodes of the old.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Sizes that are not numbers become symbols of this graph, shared where they were provably equal.
  Wire add_input(const Type& type, std::string_view name = {});

  /// Checks the inputs and infers the results. What comes back may be an equal node that was there before, a literal
  /// if the result is small and known, or `Sizes` if it follows from sizes alone.
  Wires add(const Op& op, Wires inputs);

  /// The same for a node of another graph. Where the inputs have the types that they had there, so have the results.
  Wires copy(const Node& foreign, Wires inputs);

  Wire constant(const Tensor& tensor);
  Wire constant(std::shared_ptr<const StoredTensor> stored);
  Wire scalar(DType dtype, double value);
  /// An int64 vector of sizes, none of them unknown.
  Wire sizes(const Dims& dims);
  /// The same for one size, as a scalar.
  Wire size(const Dim& dim);

  /// A constant of another graph, with its recipe.
  Wire import_constant(Wire foreign);

  void set_outputs(Wires outputs);

  const Wires& inputs() const { return inputs_; }
  const Wires& outputs() const { return outputs_; }
  /// The live nodes, in an order in which they can run.
  std::vector<const Node*> nodes() const;
  int edge_count() const { return static_cast<int>(edges_.size()); }
  int node_count() const { return static_cast<int>(nodes_.size()); }
  bool is_impure() const { return impure_; }

  /// Nodes added from now on come from there.
  void set_origin(std::shared_ptr<const Origin> origin) { origin_ = std::move(origin); }

  /// Counts or uncounts uses from outside the graph. `on_death` hears of each node that stops being live.
  void hold(Wire wire, int count);
  void release(Wire wire, int count, FunctionRef<void(const Node&)> on_death);

  /// Gives a new origin to the nodes from `first_id` on.
  void reassign_origins(int first_id, const std::shared_ptr<const Origin>& origin);

 private:
  Wire add_edge(Type type, Node* producer);
  /// Whether the node has a result of a size that nothing before it has.
  bool makes_symbols(const Node& node) const;
  const Node* find_equal(const Op& op, const Wires& inputs) const;
  Wires add_node(const Op& op, Wires inputs, std::span<Type> types);
  Wire add_literal(const Op& literal, Type type);
  Wire add_sizes(DType dtype, const Shape& shape, const Dims& elements);
  /// A wire that needs no node of its own to have that type, if there can be one.
  Wire known_result(const Type& type);

  struct SymbolSource {
    Wire wire;
    int axis;
  };

  std::deque<Node> nodes_;
  std::deque<Edge> edges_;
  Wires inputs_;
  Wires outputs_;
  std::vector<SymbolSource> symbols_;
  std::vector<std::pair<Dim, Dim>> input_symbols_;  // Sizes as `add_input` got them, and their symbols here.
  std::unordered_multimap<size_t, const Node*> nodes_by_inputs_;
  std::unordered_map<std::string, Wire> small_constants_;
  std::shared_ptr<const Origin> origin_ = std::make_shared<Origin>();
  bool impure_ = false;
};

template <Operator T>
const T* Wire::op() const {
  return producer() != nullptr ? producer()->op.as<T>() : nullptr;
}

inline Wire Wire::operand(int input) const { return producer()->input(input); }
inline bool Wire::is_constant() const { return producer() != nullptr && producer()->is_constant; }

/// Adds a node with one result to the graph of its first input.
inline Wire emit(const Op& op, Wires inputs) {
  Graph& graph = inputs[0].graph();
  return graph.add(op, std::move(inputs))[0];
}

/// The nodes that `wire` depends on, in an order in which they can run.
std::vector<const Node*> ancestors(Wire wire);

/// One line for each live node, subgraphs included.
std::string to_string(const Graph& graph);

}  // namespace runnel

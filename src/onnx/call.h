// One source node, as the function that lowers its operator sees it.
#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "graph/graph.h"
#include "onnx/source.h"
#include "ops/control.h"
#include "ops/views.h"

namespace runnel::onnx {

/// What all the graphs of a model share. Deferred parts keep it.
struct Environment {
  Opsets opsets;
};

/// Wires by source name.
using Bindings = std::vector<std::pair<std::string, Wire>>;

/// Thrown when a lowering needs to know more of an input than loading can tell. The node is then lowered at run time.
struct Postponed {
  Wire wire;  ///< An input of the node, or something that a wrapping lowering computed from them.
  Deferred::Need need;
};

/// No input has an unknown type: nodes with such inputs wait for run time.
class Call {
 public:
  Call(const SourceNode& node, Graph& graph, Wires inputs, Bindings captured,
       std::shared_ptr<const Environment> environment);

  const SourceNode& node() const { return node_; }
  Graph& graph() const { return graph_; }
  /// The version of the node's domain.
  int64_t opset() const;

  /// The same node on other inputs, for an operator that wraps another's lowering.
  Call with_inputs(Wires inputs) const { return {node_, graph_, std::move(inputs), captured_, environment_}; }
  /// Another node in the same place, for an operator that names others.
  Call for_node(const SourceNode& node, Wires inputs) const {
    return {node, graph_, std::move(inputs), {}, environment_};
  }

  bool has_input(int index) const { return index < std::ssize(inputs_) && inputs_[index]; }
  /// A tensor. It is an error if it is left out or is anything else.
  Wire input(int index) const;
  /// A tensor, or a null wire.
  Wire optional_input(int index) const { return has_input(index) ? input(index) : Wire(); }
  /// A value of any kind.
  Wire value(int index) const;
  /// All from `first` on, none of them left out.
  Wires values(int first = 0) const;
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const { return index < output_count() && !node_.outputs[index].empty(); }

  // These postpone the node if the answer is not known yet. Each new answer costs a compilation, so they are for what
  // gives an operator its structure, such as axes, and not for what a model computes anew on each run.
  Tensor constant(int index) const;
  std::vector<int64_t> constant_integers(int index) const;
  int64_t constant_integer(int index) const;
  /// The input, with sizes that are all numbers.
  Wire sized_input(int index) const;

  /// The elements of an input that holds sizes, which may be computed anew on each run.
  Dims sizes(int index) const;

  /// The size of an input's axis, as a number.
  int64_t fixed_dim(int index, int axis) const;

  bool has(std::string_view attribute) const { return find(attribute) != nullptr; }
  /// `T` is one of the types that an `Attribute` holds.
  template <class T>
  const T& get(std::string_view attribute) const {
    const T* found = find(attribute) != nullptr ? std::get_if<T>(&find(attribute)->value) : nullptr;
    if (found == nullptr) fail_for(attribute);
    return *found;
  }
  int64_t integer(std::string_view attribute, int64_t fallback) const { return get_or(attribute, fallback); }
  bool flag(std::string_view attribute, bool fallback = false) const {
    return integer(attribute, fallback ? 1 : 0) != 0;
  }
  double real(std::string_view attribute, double fallback) const { return get_or(attribute, fallback); }
  std::string text(std::string_view attribute, std::string fallback) const {
    return get_or(attribute, std::move(fallback));
  }
  std::vector<int64_t> integers(std::string_view attribute, std::vector<int64_t> fallback = {}) const {
    return get_or(attribute, std::move(fallback));
  }
  std::vector<double> reals(std::string_view attribute, std::vector<double> fallback = {}) const {
    return get_or(attribute, std::move(fallback));
  }
  std::vector<std::string> texts(std::string_view attribute) const {
    return get_or(attribute, std::vector<std::string>());
  }
  /// A tensor or a list of any kind, as a tensor. Lists of reals are float32.
  Tensor tensor(std::string_view attribute) const;
  /// An element type, which is given by its number or, at opset 1, its name.
  DType dtype(std::string_view attribute, DType fallback = DType::kUndefined) const;
  /// An axis of a tensor of that rank, counted from 0.
  int axis(std::string_view attribute, int64_t fallback, int rank) const {
    return checked_axis(integer(attribute, fallback), rank);
  }
  /// A list that later opsets moved from an attribute to an input; none if the node has neither.
  std::optional<Axes> axes(std::string_view attribute, int input) const;

  /// The meaning of a string attribute. The first choice is the default.
  template <class T>
  T choice(std::string_view attribute, std::initializer_list<std::pair<std::string_view, T>> choices) const {
    const std::string given = text(attribute, std::string(choices.begin()->first));
    for (const auto& [name, meaning] : choices) {
      if (name == given) return meaning;
    }
    fail(ErrorCode::kUnsupported, "the {} \"{}\" is unknown", attribute, given);
  }

  /// What the node's subgraphs use from around it, constants aside.
  Wires captures() const;
  /// The same node, with no inputs, as seen from a subgraph that is being built. That gets an input for each capture.
  Call within(Graph& inner) const;
  /// Lowers a graph attribute into the node's own graph.
  Wires inline_subgraph(std::string_view attribute, const Wires& inputs) const;

 private:
  const Attribute* find(std::string_view attribute) const;
  [[noreturn]] void fail_for(std::string_view attribute) const;

  template <class T>
  T get_or(std::string_view attribute, T fallback) const {
    return has(attribute) ? get<T>(attribute) : std::move(fallback);
  }

  const SourceNode& node_;
  Graph& graph_;
  Wires inputs_;
  Bindings captured_;
  std::shared_ptr<const Environment> environment_;
};

/// An outer value for use in a subgraph: a copy if it is a constant, and else a new input.
Wire pass_into(Graph& inner, Wire outer);

/// Integers as axes. One that is out of any tensor's range is an error.
Axes to_axes(std::span<const int64_t> integers);

}  // namespace runnel::onnx

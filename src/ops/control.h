// Operators that run subgraphs. What a subgraph captures from around it is among its inputs, and among the node's.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "graph/graph.h"

namespace runnel {

/// Input 0 chooses the branch, which gets all the other inputs.
struct If {
  static constexpr std::string_view kName = "If";
  static constexpr Traits kTraits{.self_sizing = true};
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;

  Subgraphs subgraphs() const { return {then_branch, else_branch}; }
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The node takes the most rounds to run and whether to start (both optional), the carried values, and captures. The
/// body takes the round's number, the condition, the carried values and the captures. It gives whether to go on, the
/// carried values, and tensors that the node stacks along a new first axis.
struct Loop {
  static constexpr std::string_view kName = "Loop";
  static constexpr Traits kTraits{.self_sizing = true};
  std::shared_ptr<const Graph> body;
  int carried = 0;

  Subgraphs subgraphs() const { return {body}; }
  std::vector<Type> infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// All that is left of a branch that cannot run, which is no error until it is taken.
struct Fail {
  static constexpr std::string_view kName = "Fail";
  static constexpr Traits kTraits{.impure = true, .self_sizing = true};
  Error error;
  std::vector<Type> results;

  std::vector<Type> infer(const InferContext& /*c*/) const { return results; }
  void eval(const EvalContext& /*c*/) const { throw error; }
};

/// A part of a model that can be lowered only once some ranks, sizes or values are known. It is lowered and compiled
/// for each combination of those that it meets, so core operators never see an unknown rank or a computed attribute.
struct Deferred {
  /// How much the lowering must know of an input.
  enum class Need : uint8_t {
    kNothing,  ///< Beyond its type at load.
    kRank,     ///< Also its kind and element type.
    kShape,
    kValue,
    kConstant,  ///< Its value, which never changes.
  };

  /// Makes a graph that takes all the inputs.
  using Lowering = std::function<std::shared_ptr<const Graph>(std::span<const Value> inputs)>;

  struct Variants {
    std::mutex mutex;
    std::map<std::string, std::shared_ptr<const Graph>> graphs;
  };

  static constexpr std::string_view kName = "Deferred";
  static constexpr Traits kTraits{.self_sizing = true};
  std::vector<Need> needs;
  int result_count = 0;
  Lowering lower;
  std::shared_ptr<Variants> variants = std::make_shared<Variants>();

  std::vector<Type> infer(const InferContext& /*c*/) const { return std::vector<Type>(result_count); }
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

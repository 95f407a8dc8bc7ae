// From a region and its inputs' sizes to a program. Nothing here needs a GPU.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "cuda/planner.h"

namespace runnel::cuda {

/// It keeps its last plan, and lowers again only the nodes that a change of the inputs reaches. In a step of decoding
/// those are the cache's and attention's. The program is the one that a new planner would make.
class RegionPlanner {
 public:
  RegionPlanner(const Planner& planner, const Region& region);

  /// Only settings are read, and must be in host memory. An output that is a growing input made longer grows too.
  Program plan(std::span<const Value> inputs);

 private:
  struct Known {
    Type type{};
    Term term{};               ///< Undefined where the type has the value, or no kernel reads it.
    bool has_changed = false;  ///< In this plan.
    bool is_output = false;
  };

  Known& known(Wire wire) { return edges_[places_[wire.id()]]; }
  const Known& known(Wire wire) const { return edges_[places_[wire.id()]]; }
  const Type& type(Wire wire) const { return wire.is_constant() ? wire.type() : known(wire).type; }
  Shape shape(Wire wire) const { return shape_of(type(wire).shape); }
  void set_type(Wire wire, Type type);
  void set_term(Wire wire, Term term);

  Port add_input(int index, const Tensor& tensor);
  Port output_port(Wire wire) const;
  void add_node(const Node& node);
  bool has_nothing_to_read(const Node& node) const;
  void evaluate_now(const Node& node, const InputTypes& inputs);
  Term operand(const Node& node, int input);
  void lower(const Node& node, const InputTypes& inputs);
  void define(Wire wire, Term term);
  bool lengthens_cache(const Node& node) const;
  void lengthen_cache(const Node& node, std::span<const Term> parts);

  const Planner& planner_;
  const Region& region_;
  Builder builder_;                // Each input is a step, and then each node.
  std::vector<Known> edges_;       // Only the region's own.
  std::vector<int> places_;        // In those, by edge id.
  std::map<int, Growth> growths_;  // By edge id.
  bool has_whole_plan_ = false;
};

}  // namespace runnel::cuda

#include "graph/rewrite.h"

#include <algorithm>

#include "graph/infer.h"
#include "graph/rewrite_log.h"
#include "graph/sources.h"

namespace runnel {
namespace {

// Rules that undo each other would otherwise never stop. Every graph on the way is a right one.
constexpr int kMostPasses = 8;
constexpr int kMostRulesAtOneNode = 32;

/// Rules look at nodes with one result, and have nothing to do to a literal.
bool is_open_to_rules(const Node& node) { return node.outputs.size() == 1 && node.op.as<Literal>() == nullptr; }

/// Builds the new graph of one pass.
class Rebuilder {
 public:
  Rebuilder(const Graph& old, std::span<const Rule> rules) : old_(old), rules_(rules), wires_(old.edge_count()) {}

  std::shared_ptr<const Graph> run(NodeTranslator translate) {
    for (const Wire& input : old_.inputs()) stand_for(input, graph_->add_input(input.type(), input.name()));
    for (const Node* node : old_.nodes()) visit(*node, translate);
    graph_->set_outputs(translated(old_.outputs()));
    release(graph_->outputs());
    RewriteLog::record({&old_, graph_, std::move(rewrites_)});
    return graph_;
  }

  bool changed() const { return changed_; }

 private:
  void visit(const Node& node, NodeTranslator translate) {
    const Wires inputs = translated(node.inputs);
    const int first_new = graph_->node_count();
    graph_->set_origin(node.origin);
    Wires results;
    try {
      results = translate(node, inputs, *graph_);
    } catch (const Error& error) {  // Rewriting may prove a size that was open when the node was first checked.
      fail_at(node, input_types(inputs), error);
    }
    for (size_t i = 0; i < results.size(); ++i) stand_for(node.outputs[i], results[i]);
    release(inputs);
    if (results.size() != 1) return;

    Wire& result = wires_[node.output().id()];
    for (int round = 0; round < kMostRulesAtOneNode; ++round) {
      // A node from before has had its turn, and others may refer to it.
      if (result.producer() == nullptr || result.producer()->id < first_new) break;
      const Wire replacement = apply_first_rule(*result.producer(), node.output().uses());
      if (!replacement) break;
      if (replacement.name().empty()) replacement.set_name(result.name());
      result = replacement;
      changed_ = true;
    }
  }

  Wire apply_first_rule(const Node& node, int uses) {
    if (!is_open_to_rules(node)) return {};
    for (const Rule& rule : rules_) {
      const int first_new = graph_->node_count();
      const Wire replacement = rule.apply(node);
      if (!replacement || replacement == node.output()) continue;
      check_replacement(rule, node.output(), replacement);
      rewrites_.push_back({rule.name, node.output(), replacement, first_new});

      Origin origin;
      std::vector<const Node*> replaced;
      graph_->hold(replacement, uses);
      graph_->release(node.output(), uses, [&](const Node& dead) { replaced.push_back(&dead); });
      std::ranges::sort(replaced, {}, &Node::id);
      for (const Node* dead : replaced) {
        // A transpose that sinks through the graph would bring along the name of every node that it has passed.
        if (!dead->is_constant && !dead->op.is_view()) origin.absorb(*dead->origin);
      }
      origin.absorb({.nodes = node.origin->nodes, .rules = {rule.name}});
      graph_->reassign_origins(first_new, std::make_shared<Origin>(std::move(origin)));
      return replacement;
    }
    return {};
  }

  static void check_replacement(const Rule& rule, Wire old, Wire replacement) {
    const auto may_be_equal = [](const Dim& a, const Dim& b) { return !differ(a, b); };
    if (old.dtype() == replacement.dtype() && std::ranges::equal(old.shape(), replacement.shape(), may_be_equal)) {
      return;
    }
    fail(ErrorCode::kInternal, "the rule {} turned {} into {}", rule.name, old.type(), replacement.type());
  }

  /// Until the users of `old` have been translated, the driver holds the new wire for them.
  void stand_for(Wire old, Wire replacement) {
    wires_[old.id()] = replacement;
    graph_->hold(replacement, old.uses());
    if (replacement.name().empty()) replacement.set_name(old.name());
  }

  void release(const Wires& wires) {
    for (const Wire& wire : wires) graph_->release(wire, 1, [](const Node& /*dead*/) {});
  }

  Wires translated(const Wires& old) const {
    Wires wires;
    wires.reserve(old.size());
    for (const Wire& wire : old) wires.push_back(wire ? wires_[wire.id()] : Wire());
    return wires;
  }

  const Graph& old_;
  std::span<const Rule> rules_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Wires wires_;  // By the old graph's edge ids.
  std::vector<Rewrite> rewrites_;
  bool changed_ = false;
};

/// Much cheaper than a pass that changes nothing. Rules may leave dead nodes behind, so the graph must not be shared.
bool has_match(const Graph& graph, std::span<const Rule> rules) {
  return std::ranges::any_of(graph.nodes(), [&](const Node* node) {
    const auto matches = [&](const Rule& rule) {
      const Wire replacement = rule.apply(*node);
      return replacement && replacement != node->output();
    };
    return is_open_to_rules(*node) && std::ranges::any_of(rules, matches);
  });
}

}  // namespace

std::shared_ptr<const Graph> rebuild(const Graph& old, NodeTranslator translate) {
  return Rebuilder(old, {}).run(translate);
}

std::shared_ptr<const Graph> rewrite(std::shared_ptr<const Graph> graph, std::span<const Rule> rules) {
  const auto copy = [](const Node& old, const Wires& inputs, Graph& to) { return to.copy(old, inputs); };
  for (int pass = 0; pass < kMostPasses; ++pass) {
    if (graph.use_count() == 1 && !has_match(*graph, rules)) break;
    Rebuilder rebuilder(*graph, rules);
    graph = rebuilder.run(copy);
    if (!rebuilder.changed()) break;
  }
  return graph;
}

}  // namespace runnel

#include "cuda/partition.h"

#include <algorithm>

#include "cuda/lowering.h"
#include "graph/sources.h"

namespace runnel::cuda {
namespace {

bool is_small(Wire wire) { return wire.type().is_concrete() && shape_of(wire.shape()).count() <= kSmallTensor; }

class Partitioner {
 public:
  explicit Partitioner(const Graph& graph) : graph_(graph), stage_of_(graph.node_count()) {
    result_.sites.resize(graph.node_count(), Site::kHost);
  }

  Partition run() {
    std::vector<const Node*> nodes = graph_.nodes();
    std::erase_if(nodes, [](const Node* node) { return node->is_constant; });
    for (const Node* node : nodes) place(*node);
    for (const Node* node : nodes) connect(*node);
    for (const Wire& output : graph_.outputs()) export_from_region(output);
    return std::move(result_);
  }

 private:
  Site site_of(Wire wire) const {
    return wire.producer() != nullptr ? result_.sites[wire.producer()->id] : Site::kHost;
  }

  Site choose_site(const Node& node) const {
    if (node.op.as<Sizes>() != nullptr) return Site::kPlanning;
    const auto is_known = [&](Wire wire) { return !wire || wire.type().value || site_of(wire) == Site::kPlanning; };
    const bool folds = !node.is_impure && !node.op.traits().self_sizing && std::ranges::all_of(node.outputs, is_small);
    if (folds && std::ranges::all_of(node.inputs, is_known)) return Site::kPlanning;

    const auto is_on_host = [&](Wire wire) { return !wire || site_of(wire) == Site::kHost; };
    if (works_on_counts(node) && std::ranges::all_of(node.inputs, is_on_host)) return Site::kHost;

    const Lowering* lowering = find_lowering(node);
    if (lowering == nullptr) return Site::kHost;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      if (node.input(i) && lowering->is_setting(i) && !is_small(node.input(i))) return Site::kHost;
    }
    return Site::kGpu;
  }

  void place(const Node& node) {
    const Site site = result_.sites[node.id] = choose_site(node);
    int stage = node.is_impure ? last_impure_stage_ : 0;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Wire input = node.input(i);
      if (!input || input.producer() == nullptr) continue;
      const bool must_wait =
          site == Site::kHost ? site_of(input) != Site::kHost : site_of(input) == Site::kGpu && is_setting(node, i);
      stage = std::max(stage, stage_of_[input.producer()->id] + (must_wait ? 1 : 0));
    }
    stage_of_[node.id] = stage;
    if (node.is_impure) last_impure_stage_ = stage;
    result_.stages.resize(std::max<size_t>(result_.stages.size(), stage + 1));
    (site == Site::kHost ? result_.stages[stage].host_nodes : result_.stages[stage].region.nodes).push_back(&node);
  }

  bool is_setting(const Node& node, int input) const {
    return node.op.as<Sizes>() == nullptr && !result_.is_operand(node, input);
  }

  void connect(const Node& node) {
    const bool is_in_region = result_.sites[node.id] != Site::kHost;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Wire wire = node.input(i);
      if (!wire || wire.is_constant()) continue;
      if (is_in_region && site_of(wire) != Site::kHost && stage_of_[wire.producer()->id] == stage_of_[node.id]) {
        continue;
      }
      export_from_region(wire);
      if (!is_in_region) continue;
      std::vector<Region::Input>& inputs = result_.stages[stage_of_[node.id]].region.inputs;
      const auto found = std::ranges::find(inputs, wire, &Region::Input::wire);
      Region::Input& input = found != inputs.end() ? *found : inputs.emplace_back(Region::Input{wire});
      input.is_setting = input.is_setting || is_setting(node, i);
      input.is_operand = input.is_operand || result_.is_operand(node, i);
    }
  }

  void export_from_region(Wire wire) {
    if (site_of(wire) == Site::kHost) return;
    Wires& outputs = result_.stages[stage_of_[wire.producer()->id]].region.outputs;
    if (std::ranges::count(outputs, wire) == 0) outputs.push_back(wire);
  }

  const Graph& graph_;
  Partition result_;
  std::vector<int> stage_of_;  // By node id.
  int last_impure_stage_ = 0;
};

}  // namespace

bool Partition::is_operand(const Node& node, int input) const {
  return node.input(input) && sites[node.id] == Site::kGpu && !find_lowering(node)->is_setting(input);
}

bool works_on_counts(const Node& node) {
  const auto is_count = [](Wire wire) { return !wire || wire.type().is_followable(); };
  return std::ranges::all_of(node.inputs, is_count) && std::ranges::all_of(node.outputs, is_count);
}

Partition partition(const Graph& graph) { return Partitioner(graph).run(); }

}  // namespace runnel::cuda

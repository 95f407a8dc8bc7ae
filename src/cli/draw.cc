#include "cli/draw.h"

#include <algorithm>

#include "api/load.h"
#include "cli/diagram.h"
#include "cli/files.h"
#include "cli/progress.h"
#include "runtime/plan.h"

namespace runnel::cli {
namespace {

Box box_of(const Node& node, int depth) {
  const Origin& origin = *node.origin;
  const Box::Kind kind = origin.nodes.size() > 1 ? Box::Kind::kFusedStep : Box::Kind::kStep;
  Box box{node.op.is_view() ? Box::Kind::kView : kind, depth, {to_string(node.op)}};
  box.lines.push_back("gives " + join(node.outputs, ", ", [](Wire output) { return output.type(); }));
  if (!origin.nodes.empty()) box.lines.push_back("nodes " + join(origin.nodes));
  if (!origin.rules.empty()) box.lines.push_back("rules " + join(origin.rules));
  return box;
}

/// Weights are left out. A subgraph follows the node that runs it.
void add_plan(const Plan& plan, int depth, Diagram& diagram) {
  const Graph& graph = *plan.graph;
  std::vector<size_t> box_by_edge(graph.edge_count());
  const auto add = [&](Box box, const Wires& inputs, const Wires& outputs) {
    for (const Wire& input : inputs) {
      const bool is_drawn = input && !input.is_constant();
      if (is_drawn && std::ranges::count(box.sources, box_by_edge[input.id()]) == 0) {
        box.sources.push_back(box_by_edge[input.id()]);
      }
    }
    for (const Wire& output : outputs) box_by_edge[output.id()] = diagram.size();
    diagram.push_back(std::move(box));
  };
  const auto port = [&](std::string_view role, Wire wire) {
    return Box{Box::Kind::kPort, depth, {fmt::format("{} \"{}\": {}", role, wire.name(), wire.type())}};
  };

  for (const Wire& input : graph.inputs()) add(port("input", input), {}, {input});
  for (const Node* node : graph.nodes()) {
    if (node->is_constant) continue;
    add(box_of(*node, depth), node->inputs, node->outputs);
    for (const auto& subgraph : node->op.subgraphs()) {
      const auto inner = std::dynamic_pointer_cast<const Plan>(plan.subgraphs.get(subgraph));
      if (inner) add_plan(*inner, depth + 1, diagram);
    }
  }
  for (const Wire& output : graph.outputs()) add(port("output", output), {output}, {});
}

/// Compiles as another device does, and draws the plans.
class DrawingDevice final : public Device {
 public:
  DrawingDevice(std::shared_ptr<const Device> tuned, Diagram& diagram) : tuned_(std::move(tuned)), diagram_(diagram) {}

  std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const override {
    std::shared_ptr<const Executable> compiled = tuned_->compile(std::move(graph));
    add_plan(dynamic_cast<const Plan&>(*compiled), 0, diagram_);
    return compiled;
  }

 private:
  std::shared_ptr<const Device> tuned_;
  Diagram& diagram_;
};

}  // namespace

void draw_compiled_graph(const std::filesystem::path& model, const LoadOptions& options,
                         const std::filesystem::path& picture) {
  const bool is_svg = has_extension(picture, ".svg");
  require(is_svg || has_extension(picture, ".dot") || has_extension(picture, ".gv"),
          "--graph writes .svg, or .dot for Graphviz, and \"{}\" is neither", picture.string());
  const Progress progress("Compiling " + model.string());
  Diagram diagram;
  load(ModelFile::open(model), options, [&](const std::shared_ptr<const Device>& tuned, int /*threads*/) {
    return std::make_shared<DrawingDevice>(tuned, diagram);
  });
  write_file(picture, {is_svg ? to_svg(diagram) : to_dot(diagram)});
}

}  // namespace runnel::cli

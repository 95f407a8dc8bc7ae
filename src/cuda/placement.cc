#include "cuda/placement.h"

#include "cuda/planner.h"
#include "ops/control.h"

namespace runnel::cuda {
namespace {

bool only_steers(const Node& node) {
  const Op& op = node.op;
  return !op.subgraphs().empty() || op.as<Deferred>() != nullptr || op.as<Fail>() != nullptr || works_on_counts(node);
}

void add_steps(std::shared_ptr<const Graph> lowered, std::vector<CpuStep>& steps) {
  const Planner planner(std::move(lowered), Target{});
  for (const Stage& stage : planner.stages()) {
    for (const Node* node : stage.host_nodes) {
      steps.push_back({std::string(node->op.name()), join(node->origin->nodes), only_steers(*node)});
      for (const auto& subgraph : node->op.subgraphs()) {
        try {
          add_steps(subgraph, steps);
        } catch (const Error& error) {  // A branch that cannot run is no error until it is taken.
          if (error.code() != ErrorCode::kInvalidArgument) throw;
        }
      }
    }
  }
}

}  // namespace

std::vector<CpuStep> steps_on_cpu(std::shared_ptr<const Graph> lowered) {
  std::vector<CpuStep> steps;
  add_steps(std::move(lowered), steps);
  return steps;
}

}  // namespace runnel::cuda

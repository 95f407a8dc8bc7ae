#pragma once

#include <memory>

#include "runtime/device.h"

namespace runnel {

/// The oracle. It interprets the graph as lowered, one plain `eval` after another, with no rewrites, no memory plan and
/// no tuned kernels.
std::shared_ptr<const Device> make_reference_device(int threads);

/// Checks one node and runs its plain evaluation. `values` are by edge id, and get its results.
void evaluate_node(const Node& node, std::span<Value> values, RunContext& run, SubgraphRunner& subgraphs);

}  // namespace runnel

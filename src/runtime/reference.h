#pragma once

#include <functional>
#include <memory>

#include "runtime/device.h"

namespace runnel {

/// Hears of each node once it has run, those in subgraphs too. `values` are by edge id.
using NodeWatcher = std::function<void(const Node& node, std::span<const Value> values)>;

/// The oracle. It interprets the graph as lowered, one plain `eval` after another, with no rewrites, no memory plan and
/// no tuned kernels.
std::shared_ptr<const Device> make_reference_device(int threads, NodeWatcher watcher = {});

/// Checks one node and runs its plain evaluation. `values` are by edge id, and get its results.
void evaluate_node(const Node& node, std::span<Value> values, RunContext& run, SubgraphRunner& subgraphs);

}  // namespace runnel

// Compiling and running the graphs within a graph.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/device.h"

namespace runnel {

/// Entries last as long as someone else keeps their graph.
template <class T>
using ByGraph = std::map<std::weak_ptr<const Graph>, T, std::owner_less<>>;

/// Branches and loop bodies are compiled at once, and deferred graphs when they first run.
class CompiledSubgraphs {
 public:
  CompiledSubgraphs(std::shared_ptr<const Device> device, const Graph& parent);

  std::shared_ptr<const Executable> get(const std::shared_ptr<const Graph>& graph) const;

 private:
  std::shared_ptr<const Device> device_;
  mutable std::mutex mutex_;
  mutable ByGraph<std::shared_ptr<const Executable>> compiled_;
};

/// An execution of each subgraph, within one execution of their parent.
class SubgraphExecutions final : public SubgraphRunner {
 public:
  explicit SubgraphExecutions(const CompiledSubgraphs& compiled) : compiled_(compiled) {}

  void call(const std::shared_ptr<const Graph>& graph, std::span<const Value> inputs, std::span<Value> outputs,
            RunContext& run) override;

 private:
  const CompiledSubgraphs& compiled_;
  ByGraph<std::unique_ptr<Execution>> executions_;
};

}  // namespace runnel

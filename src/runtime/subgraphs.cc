#include "runtime/subgraphs.h"

#include "base/lock.h"

namespace runnel {
namespace {

template <class T, class Make>
T& find_or_make(ByGraph<T>& entries, const std::shared_ptr<const Graph>& graph, const Make& make) {
  if (const auto found = entries.find(graph); found != entries.end()) return found->second;
  std::erase_if(entries, [](const auto& entry) { return entry.first.expired(); });
  return entries.emplace(graph, make()).first->second;
}

/// Stands for a subgraph that compiling proved wrong, which is no error until it runs.
class Refused final : public Executable {
 public:
  explicit Refused(std::string reason) : reason_(std::move(reason)) {}

  std::unique_ptr<Execution> start() const override { throw Error(ErrorCode::kInvalidArgument, reason_); }

 private:
  std::string reason_;
};

std::shared_ptr<const Executable> compile_or_refuse(const Device& device, const std::shared_ptr<const Graph>& graph) {
  try {
    return device.compile(graph);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return std::make_shared<Refused>(error.what());
  }
}

}  // namespace

CompiledSubgraphs::CompiledSubgraphs(std::shared_ptr<const Device> device, const Graph& parent)
    : device_(std::move(device)) {
  for (const Node* node : parent.nodes()) {
    for (const auto& subgraph : node->op.subgraphs()) get(subgraph);
  }
}

std::shared_ptr<const Executable> CompiledSubgraphs::get(const std::shared_ptr<const Graph>& graph) const {
  {
    const Lock lock(mutex_);
    if (const auto found = compiled_.find(graph); found != compiled_.end()) return found->second;
  }
  std::shared_ptr<const Executable> executable = compile_or_refuse(*device_, graph);  // May run a custom operator.
  const Lock lock(mutex_);
  return find_or_make(compiled_, graph, [&] { return executable; });
}

void SubgraphExecutions::call(const std::shared_ptr<const Graph>& graph, std::span<const Value> inputs,
                              std::span<Value> outputs, RunContext& run) {
  find_or_make(executions_, graph, [&] { return compiled_.get(graph)->start(); })->run(inputs, outputs, run);
}

}  // namespace runnel

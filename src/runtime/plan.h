// A graph compiled into steps, with its sizes still open.
#pragma once

#include <memory>
#include <vector>

#include "runtime/step.h"
#include "runtime/subgraphs.h"

namespace runnel {

/// Hears of each step once it has run. The results are valid only during the call.
using StepWatcher = std::function<void(const Node& node, std::string_view kernel, std::span<Value* const> results)>;

/// Makes `output` such a tensor, in the memory that it offers if that will do.
void provide_output(DType dtype, const Shape& shape, Value& output);

class Plan final : public Executable {
 public:
  /// `rewritten` is in its final form. `device` compiles its subgraphs.
  Plan(const std::shared_ptr<const Device>& device, std::shared_ptr<const Graph> rewritten, StepSource step_source,
       int threads);

  std::unique_ptr<Execution> start() const override { return start_watched({}); }
  /// Steps inside subgraphs are not watched.
  std::unique_ptr<Execution> start_watched(StepWatcher watcher) const;
  void derive_weights(int threads) const override;

  std::shared_ptr<const Graph> graph;
  StepSource source;
  std::vector<Value> constants;                    ///< By edge id.
  std::vector<std::unique_ptr<const Step>> steps;  ///< By node id; null for plain evaluation.
  CompiledSubgraphs subgraphs;
};

}  // namespace runnel

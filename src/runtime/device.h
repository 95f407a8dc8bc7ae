// The interface between sessions and whatever computes.
#pragma once

#include <memory>
#include <span>

#include "graph/graph.h"

namespace runnel {

/// The buffers for running one compiled graph. One thread uses it at a time.
class Execution {
 public:
  virtual ~Execution() = default;

  /// Input tensors are dense and aligned, and have the graph's types.
  ///
  /// A tensor found in `outputs` is dense memory on offer, which overlaps no input: where it has the right type and
  /// is large enough, the result may be written to its start. Any other result is safe to keep, but may be shared.
  virtual void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) = 0;
};

/// A compiled graph with its weights. It never changes, so threads share it.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  virtual ~Executable() = default;

  virtual std::unique_ptr<Execution> start() const = 0;
};

class Device : public std::enable_shared_from_this<Device> {
 public:
  virtual ~Device() = default;

  /// Evaluates the constants too, so that the result does not depend on the model's file.
  virtual std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const = 0;

  /// Whether inputs and bound outputs may lie there.
  virtual bool can_address(MemorySpace space) const { return space == MemorySpace{}; }
};

}  // namespace runnel

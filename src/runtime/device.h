// The interface between sessions and whatever computes.
#pragma once

#include <memory>
#include <span>
#include <string>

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
  /// A result lies on the host unless the offer, however small, is in the device's own memory.
  virtual void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) = 0;

  /// Whether an input may also be a growing tensor (`base/growing.h`). Only then may a result be one.
  virtual bool takes_growing_tensors() const { return false; }
};

/// An offer that only says where a result should lie.
inline Value empty_offer(MemorySpace space) { return Tensor::wrap(DType::kUint8, nullptr, {0}, {}, nullptr, space); }

/// A compiled graph with its weights. It never changes, so threads share it.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  virtual ~Executable() = default;

  virtual std::unique_ptr<Execution> start() const = 0;

  /// Makes now the forms of its weights that a first run would, as far as the inputs' types tell which those are.
  virtual void derive_weights(int /*threads*/) const {}
};

class Device : public std::enable_shared_from_this<Device> {
 public:
  virtual ~Device() = default;

  /// Evaluates the constants too, so that the result does not depend on the model's file.
  virtual std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const = 0;

  /// Names all that its packed weights depend on, besides the model and the build. Empty if they are not to be saved.
  virtual std::string variant() const { return {}; }

  /// Where carried values stay between runs. Inputs and bound outputs may lie there or on the host.
  virtual MemorySpace memory() const { return {}; }

  /// A copy in host memory of a dense value that lies in either.
  virtual Value clone_to_host(const Value& value) const { return value.clone(); }
};

}  // namespace runnel

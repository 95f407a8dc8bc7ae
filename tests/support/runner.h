#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace runnel::test {

/// One execution of a graph on a device.
class Runner {
 public:
  Runner(const std::shared_ptr<const Device>& device, const std::shared_ptr<const Graph>& graph, int threads = 1);
  Runner(const Executable& executable, const Graph& graph, int threads);

  /// On the reference device.
  explicit Runner(const std::shared_ptr<const Graph>& graph);

  std::vector<Tensor> run(std::span<const Value> inputs);
  /// Offers memory for outputs like `expected`. It starts as NaNs, and what lies past its end must stay as it is.
  std::vector<Tensor> run_into(std::span<const Value> inputs, std::span<const Tensor> expected);

  /// The kernel of each step of the last run.
  std::vector<std::string> kernels() const;

 private:
  std::vector<Tensor> run(std::span<const Value> inputs, std::vector<Value> outputs);

  std::unique_ptr<Execution> execution_;
  size_t output_count_;
  RunContext context_;
  std::vector<StepProfile> profile_;
};

}  // namespace runnel::test

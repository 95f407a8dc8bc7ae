// How a device that computes in host memory takes part in a plan.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// The layouts that a step can work on, from the fewest to the most. The plan copies where it must.
enum class Access : uint8_t {
  kDense,
  kRows,        ///< Contiguous runs along the last axis, evenly spaced.
  kUnitStride,  ///< Contiguous along the last axis.
  kAny,
};

bool allows(Access access, const Layout& layout);

/// A step made ready for particular layouts. One thread runs it at a time.
struct Task {
  std::string kernel;  ///< What it does and how, for profiles.
  std::function<void(const EvalContext&)> run;
};

/// The tuned form of one node. Threads share it.
class Step {
 public:
  virtual ~Step() = default;

  virtual Access reads(int /*input*/) const { return Access::kDense; }
  virtual Access writes() const { return Access::kDense; }
  /// An input whose memory the output may take over, if they have one layout and nothing needs the input afterwards.
  virtual std::optional<int> overwrites() const { return std::nullopt; }

  /// Picks kernels, strips and offsets. The operands have their types, shapes and strides, and none is empty; only
  /// constants have their elements. The task may refer to this step.
  virtual Task prepare(const EvalContext& operands) const = 0;
};

struct StepSource {
  /// Null where the operator's plain `eval` is to run.
  std::function<std::unique_ptr<const Step>(const Node&)> make_step;
  /// Copies input 0 to the output, whatever their layouts.
  std::shared_ptr<const Step> copy;
  /// The floating-point mode to run in.
  uint64_t float_mode;
};

}  // namespace runnel

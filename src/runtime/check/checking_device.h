// Finds the step or the rule at which a device first goes wrong, with the device's fusions left as they are.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "runtime/check/difference.h"
#include "runtime/device.h"

namespace runnel::check {

struct Fault {
  enum class Cause : uint8_t {
    kKernel,  ///< A kernel differs from the plain evaluation of its operator.
    kRule,    ///< What a rule made differs from what it replaced.
    kFusion,  ///< The same, where only a kernel can evaluate what the rule made. Either may be wrong.
  };

  Cause cause;
  std::string rule;    ///< Empty for `kKernel`.
  std::string op;      ///< What the rule made, or what the kernel stands for.
  std::string kernel;  ///< Of the step that holds the fault. Empty where there is no such step to be seen.
  Origin origin;       ///< Of that step.
  std::string result;  ///< The type of the value that is wrong.
  Difference difference;
};

struct Findings {
  /// False for a device whose steps cannot be watched. Then only its rules and its outputs are checked.
  bool sees_steps = true;
  int64_t steps = 0;
  int64_t rewrites = 0;
  std::optional<Fault> fault{};  ///< The first in the order of the run.
};

struct CheckOptions {
  Precision precision = Precision::kFull;
  /// Hears what share of the checks on the main graph is done.
  std::function<void(double)> on_progress = [](double) {};
};

/// A device that gives the results of `tuned`, and adds to `findings` on each run. One thread may run its models.
///
/// Each step is compared with the plain evaluation of its node, on the inputs that the step really had. Each use of a
/// rule is compared with the nodes that it replaced, on the same inputs. So no error is carried from one comparison to
/// the next, and the rounding that compounds through a quantized network is nobody's fault.
std::shared_ptr<const Device> make_checking_device(std::shared_ptr<const Device> tuned, CheckOptions options,
                                                   Findings& findings);

}  // namespace runnel::check

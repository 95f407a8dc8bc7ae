#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/schedule.h"

namespace runnel {

/// The schedules of one execution.
///
/// When sizes change from one run to the next, and most steps do not depend on them, one schedule leaves those sizes
/// open and serves them all. A decoder's thousandth token is then specialized no more than its fifth.
class ScheduleCache {
 public:
  explicit ScheduleCache(const Plan& plan) : plan_(plan) {}

  Schedule& for_inputs(std::span<const Value> inputs, RunContext& run);

 private:
  Schedule& for_current_shapes(RunContext& run);
  Schedule* find(FunctionRef<bool(const InputShapes&)> suits);
  Schedule& add(const InputShapes& shapes, RunContext& run);

  const Plan& plan_;
  std::vector<std::unique_ptr<Schedule>> schedules_;  // The latest first.
  InputShapes current_;
  InputShapes previous_;
  InputShapes refused_;  // The last that left too much open.
};

}  // namespace runnel

#pragma once

#include <span>
#include <string>

#include "graph/graph.h"

namespace runnel {

/// Records the time from its making to its end as one step of a profiled run.
class ProfiledStep {
 public:
  /// `node` may be null, for a step that only moves data. `outputs` are read at the end.
  ProfiledStep(RunContext& run, const Node* node, std::string kernel, std::span<Value* const> outputs, double flops);
  ProfiledStep(const ProfiledStep&) = delete;
  ProfiledStep& operator=(const ProfiledStep&) = delete;
  ~ProfiledStep();

 private:
  double seconds_into_run() const;

  RunContext& run_;
  std::span<Value* const> outputs_;
  size_t index_;
};

}  // namespace runnel

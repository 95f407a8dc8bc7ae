#pragma once

#include <string>

#include "graph/graph.h"

namespace runnel {

/// Records the time from its making to its end as one step of a profiled run.
class ProfiledStep {
 public:
  ProfiledStep(RunContext& run, const Node& node, std::string kernel, const Type& result, double flops);
  ProfiledStep(const ProfiledStep&) = delete;
  ProfiledStep& operator=(const ProfiledStep&) = delete;
  ~ProfiledStep();

 private:
  double seconds_into_run() const;

  RunContext& run_;
  size_t index_;
};

}  // namespace runnel

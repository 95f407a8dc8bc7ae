#include "runtime/profile.h"

namespace runnel {

ProfiledStep::ProfiledStep(RunContext& run, const Node* node, std::string kernel, std::span<Value* const> outputs,
                           double flops)
    : run_(run), outputs_(outputs), index_(run.profile->size()) {
  StepProfile& step = run.profile->emplace_back(StepProfile{.kernel = std::move(kernel),
                                                            .nodes = node != nullptr ? join(node->origin->nodes) : "",
                                                            .depth = run.profile_depth++,
                                                            .flops = flops});
  step.start_seconds = seconds_into_run();
}

ProfiledStep::~ProfiledStep() {
  StepProfile& step = (*run_.profile)[index_];
  step.seconds = seconds_into_run() - step.start_seconds;
  if (!outputs_.empty()) step.result = to_string(*outputs_[0]);
  --run_.profile_depth;
}

double ProfiledStep::seconds_into_run() const {
  return std::chrono::duration<double>(RunContext::Clock::now() - run_.profile_start).count();
}

}  // namespace runnel

#include "runtime/profile.h"

namespace runnel {

ProfiledStep::ProfiledStep(RunContext& run, const Node& node, std::string kernel, const Type& result, double flops)
    : run_(run), index_(run.profile->size()) {
  StepProfile& step = run.profile->emplace_back(StepProfile{.kernel = std::move(kernel),
                                                            .nodes = join(node.origin->nodes),
                                                            .result = to_string(result),
                                                            .depth = run.profile_depth++,
                                                            .flops = flops});
  step.start_seconds = seconds_into_run();
}

ProfiledStep::~ProfiledStep() {
  StepProfile& step = (*run_.profile)[index_];
  step.seconds = seconds_into_run() - step.start_seconds;
  --run_.profile_depth;
}

double ProfiledStep::seconds_into_run() const {
  return std::chrono::duration<double>(RunContext::Clock::now() - run_.profile_start).count();
}

}  // namespace runnel

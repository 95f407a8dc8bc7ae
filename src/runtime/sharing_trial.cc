#include "runtime/sharing_trial.h"

#include <algorithm>

namespace runnel {

void SharingTrial::finish_run(Duration time) {
  if (is_timed()) {
    Duration& least = least_[shares() ? 1 : 0];
    least = std::min(least, time);
  }
  runs_ = (runs_ + 1) % kRunsBetweenTrials;
  if (runs_ != 2 * kRunsEachWay) return;
  prefers_sharing_ = least_[1] < least_[0] - least_[0] / 10;  // Less would not be worth another core.
  least_.fill(Duration::max());
}

}  // namespace runnel

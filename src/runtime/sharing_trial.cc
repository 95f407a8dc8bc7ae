#include "runtime/sharing_trial.h"

#include <algorithm>

namespace runnel {

void SharingTrial::finish_run(Duration time) {
  if (is_timed()) {
    Duration& least = least_[shares() ? 1 : 0];
    least = std::min(least, time);
  }
  runs_ = (runs_ + 1) % period_;
  if (runs_ != 2 * kRunsEachWay) return;
  const bool pays = least_[1] < least_[0] - least_[0] / 10;  // Less would not be worth another core.
  period_ = pays == prefers_sharing_ ? std::min(2 * period_, kLongestPeriod) : kShortestPeriod;
  prefers_sharing_ = pays;
  least_.fill(Duration::max());
}

}  // namespace runnel

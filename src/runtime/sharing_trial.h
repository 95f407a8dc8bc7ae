#pragma once

#include <array>
#include <chrono>

namespace runnel {

/// Decides whether short runs use more than one thread.
///
/// That depends on how far apart the cores are and on whether workers are still awake from the run before. Both change,
/// and neither can be asked, so now and then a few runs are timed each way. The results are the same either way.
class SharingTrial {
 public:
  using Duration = std::chrono::steady_clock::duration;

  /// Of the next run.
  bool is_timed() const { return runs_ < 2 * kRunsEachWay; }
  bool shares() const { return runs_ < kRunsEachWay ? !prefers_sharing_ : prefers_sharing_; }

  /// Follows each run. The time counts only if the run `is_timed`.
  void finish_run(Duration time);

 private:
  static constexpr int kRunsEachWay = 6;
  // A new verdict may rest on a passing disturbance, so it is checked soon, and then less and less often.
  static constexpr int kShortestPeriod = 64;
  static constexpr int kLongestPeriod = 1024;

  int period_ = kShortestPeriod / 2;
  int runs_ = 0;
  bool prefers_sharing_ = false;
  std::array<Duration, 2> least_ = {Duration::max(), Duration::max()};  // Alone, and shared.
};

}  // namespace runnel

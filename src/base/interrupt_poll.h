#pragma once

#include <chrono>

namespace runnel {

/// While it lives, the runs of this thread that can be cancelled also ask a function whether to stop, a few times a
/// second. That serves a host whose reasons to stop, such as Python's signals, cannot set a flag.
class InterruptPoll {
 public:
  explicit InterruptPoll(bool (*wants_to_stop)());
  InterruptPoll(const InterruptPoll&) = delete;
  InterruptPoll& operator=(const InterruptPoll&) = delete;
  ~InterruptPoll();

  /// Cheap enough for every step.
  static bool is_interrupted();

 private:
  using Clock = std::chrono::steady_clock;

  bool (*wants_to_stop_)();
  InterruptPoll* outer_;
  unsigned calls_ = 0;
  Clock::time_point due_{};
};

}  // namespace runnel

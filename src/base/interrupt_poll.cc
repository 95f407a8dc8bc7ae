#include "base/interrupt_poll.h"

#include <utility>

namespace runnel {
namespace {

constexpr unsigned kCallsForEachClockReading = 32;
constexpr std::chrono::milliseconds kInterval{200};

thread_local InterruptPoll* current_poll = nullptr;

}  // namespace

InterruptPoll::InterruptPoll(bool (*wants_to_stop)())
    : wants_to_stop_(wants_to_stop), outer_(std::exchange(current_poll, this)) {}

InterruptPoll::~InterruptPoll() { current_poll = outer_; }

bool InterruptPoll::is_interrupted() {
  InterruptPoll* poll = current_poll;
  if (poll == nullptr || ++poll->calls_ % kCallsForEachClockReading != 0) return false;
  const Clock::time_point now = Clock::now();
  if (now < poll->due_) return false;
  const bool has_waited = std::exchange(poll->due_, now + kInterval) != Clock::time_point();
  return has_waited && poll->wants_to_stop_();
}

}  // namespace runnel

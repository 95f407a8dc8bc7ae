#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/range.h"
#include "base/thread_pool.h"
#include "runnel/info.hpp"

namespace runnel {

/// What every step of a run may use: threads, scratch memory, and the reasons to stop early. A session keeps one.
class RunContext {
 public:
  using Clock = std::chrono::steady_clock;

  /// While it lives, and if asked to, keeps the run on the calling thread.
  class Alone {
   public:
    Alone(RunContext& run, bool is_alone)
        : run_(run), threads_(std::exchange(run.threads_, is_alone ? 1 : run.threads_)) {}
    Alone(const Alone&) = delete;
    Alone& operator=(const Alone&) = delete;
    ~Alone() { run_.threads_ = threads_; }

   private:
    RunContext& run_;
    int threads_;
  };

  explicit RunContext(int threads = 1) : threads_(threads), scratch_(threads) {}

  int threads() const { return threads_; }

  /// The threads worth waking for about `nanoseconds` of work on one.
  int threads_for(double nanoseconds) const {
    constexpr double kLeastShare = 3000;
    return static_cast<int>(std::clamp<double>(nanoseconds / kLeastShare, 1, threads()));
  }

  /// Cuts `count` items, of about `nanoseconds` each, into ranges and runs them in parallel.
  void for_ranges(int64_t count, double nanoseconds, FunctionRef<void(Range items, int seat)> task) const;

  /// Memory of one thread's own, which the next call for that seat takes over.
  template <class T>
  T* scratch(int seat, int64_t count) {
    return scratch_[seat].reserve<T>(count);
  }

  /// Memory that a step's threads share, which the next call takes over.
  template <class T>
  T* workspace(int64_t count) {
    return workspace_.reserve<T>(count);
  }

  /// Throws if the run has been cancelled or has passed its deadline.
  void check_interrupt() const {
    if (cancel != nullptr || deadline) check_flag_and_clock();
  }

  /// With less to do, passing tensors between cores may take longer than more threads save; see `SharingTrial`.
  double least_shared_flops = 40e6;

  const std::atomic<bool>* cancel = nullptr;
  std::optional<Clock::time_point> deadline;

  /// Where steps record their times, if anywhere.
  std::vector<StepProfile>* profile = nullptr;
  Clock::time_point profile_start;
  int profile_depth = 0;

 private:
  void check_flag_and_clock() const;

  int threads_;
  std::vector<Buffer> scratch_;
  Buffer workspace_;
};

}  // namespace runnel

#include "base/run_context.h"

#include "base/error.h"
#include "base/interrupt_poll.h"

namespace runnel {

void RunContext::for_ranges(int64_t count, double nanoseconds, FunctionRef<void(Range, int)> task) const {
  constexpr int64_t kRangesPerThread = 4;  // Lets the others make up for a thread that is held back.
  // Alone, a thread would first have to fetch what the others made of the input, and that takes longer than most
  // passes.
  constexpr double kCostOfWorkingAlone = 4;
  if (count == 0) return;
  const int threads = threads_for(static_cast<double>(count) * nanoseconds * kCostOfWorkingAlone);
  if (threads == 1) return task({0, count}, 0);
  const int64_t ranges = std::min(count, threads * kRangesPerThread);
  parallel_for(ranges, threads, [&](int64_t index, int seat) { task(part_of(count, ranges, index), seat); });
}

void RunContext::check_flag_and_clock() const {
  if (cancel != nullptr && (cancel->load(std::memory_order_relaxed) || InterruptPoll::is_interrupted())) {
    fail(ErrorCode::kCancelled, "the run was cancelled");
  }
  if (deadline && Clock::now() > *deadline) fail(ErrorCode::kTimeout, "the run passed its timeout");
}

}  // namespace runnel

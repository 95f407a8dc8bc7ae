#include "base/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/cpu_limits.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/range.h"

namespace runnel {
namespace {

/// Long enough to bridge the serial steps of a run, short enough that an idle process costs nothing.
constexpr std::chrono::microseconds kSpinTime(300);

thread_local bool inside_region = false;

/// Spins until `done`, or gives up after kSpinTime.
template <class Condition>
bool spin_until(const Condition& done) {
  constexpr int kSpinsPerClockRead = 128;
  std::chrono::steady_clock::time_point deadline;
  for (int round = 0;; ++round) {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      if (done()) return true;
#if defined(__x86_64__)
      _mm_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    const auto now = std::chrono::steady_clock::now();
    if (round == 0) deadline = now + kSpinTime;
    if (now > deadline) return false;
  }
}

/// One thread's wait for another. A futex rather than atomic::wait, whose process-wide tables a forked child would
/// inherit in mid-use.
class Waiting {
 public:
  /// Spins, and then sleeps. It may return early, and says whether the condition holds.
  template <class Condition>
  bool wait_until(const Condition& done) {
    return spin_until(done) || sleep_until(done);
  }

  template <class Condition>
  bool sleep_until(const Condition& done) {
    asleep_ = 1;
    if (!done()) syscall(SYS_futex, &asleep_, FUTEX_WAIT_PRIVATE, 1, nullptr, nullptr, 0);
    asleep_ = 0;
    return done();
  }

  /// For after the condition has been made true.
  void wake() {
    if (asleep_ != 0 && asleep_.exchange(0) != 0)
      syscall(SYS_futex, &asleep_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

 private:
  std::atomic<uint32_t> asleep_ = 0;
};

/// Moves this thread to another core if it is on that one, and leaves its affinity as it was. A virtual machine's idle
/// cores look busy to Linux, which then puts a new or woken thread beside its waker, and takes many milliseconds to
/// part the two.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0) sched_setaffinity(0, sizeof(allowed), &allowed);
}

/// The indices that one thread starts on.
struct alignas(kCacheLine) Share {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

struct Region {
  ParallelTask task;
  std::span<Share> shares;
  uint64_t float_mode = FloatModeScope::current();
  const std::shared_ptr<MemoryBudget>* budget = BudgetScope::current();
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work(int seat) {
    inside_region = true;
    try {
      for (size_t turn = 0; turn < shares.size(); ++turn) finish(shares[(seat + turn) % shares.size()], seat);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    inside_region = false;
  }

  void finish(Share& share, int seat) {
    while (share.next.load(std::memory_order_relaxed) < share.end && !failed.load(std::memory_order_relaxed)) {
      const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
      if (index < share.end) task(index, seat);
    }
  }
};

/// A thread that regions invite. An invitation can be withdrawn, so no caller waits for a worker to wake up.
class alignas(kCacheLine) Worker {
 public:
  bool try_invite(Region& region, int seat) {
    if (!change(kFree, kReserved)) return false;
    region_ = &region;
    seat_ = seat;
    callers_core_.store(sched_getcpu(), std::memory_order_relaxed);
    state_ = kInvited;
    for_invitation_.wake();
    return true;
  }

  /// Returns once the worker no longer touches the region.
  void dismiss() {
    if (change(kInvited, kFree)) return;
    while (!for_finish_.wait_until([this] { return state_ == kFinished; })) {
    }
    state_.store(kFree, std::memory_order_release);
  }

  [[noreturn]] void serve(int starters_core) {
    leave_core(starters_core);
    const auto is_invited = [this] { return state_ == kInvited; };
    while (true) {
      if (!spin_until(is_invited)) {
        for_invitation_.sleep_until(is_invited);
        leave_core(callers_core_.load(std::memory_order_relaxed));
      }
      if (!change(kInvited, kWorking)) continue;
      {
        const FloatModeScope mode(region_->float_mode);
        const BudgetScope budget(region_->budget);
        region_->work(seat_);
      }
      state_ = kFinished;
      for_finish_.wake();
    }
  }

 private:
  enum State : uint8_t { kFree, kReserved, kInvited, kWorking, kFinished };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  std::atomic<State> state_ = kFree;
  Waiting for_invitation_;
  Waiting for_finish_;
  Region* region_ = nullptr;
  int seat_ = 0;
  std::atomic<int> callers_core_ = -1;
};

/// Starts workers as regions first ask for them. Never destroyed: its threads end with the process.
class Pool {
 public:
  static Pool& instance() {
    static Pool* pool = [] {
      // A forked child has none of the threads, so it starts over.
      pthread_atfork(nullptr, nullptr, [] { new (&instance()) Pool; });
      return new Pool;
    }();
    return *pool;
  }

  /// Starts it if need be. Null if the system refuses another thread.
  Worker* worker(int index) {
    if (started_.load(std::memory_order_acquire) <= index) start(index + 1);
    return started_.load(std::memory_order_acquire) > index ? &workers_.at(index) : nullptr;
  }

 private:
  void start(int wanted) {
    const std::lock_guard lock(mutex_);
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);  // The host's signals belong to the host's threads.
    try {
      for (; started_ < wanted; ++started_)
        std::thread(&Worker::serve, &workers_.at(started_), sched_getcpu()).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer workers give the same results.
    }
    pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  }

  std::mutex mutex_;
  std::atomic<int> started_ = 0;
  std::array<Worker, kMaxThreads> workers_;
};

}  // namespace

void parallel_for(int64_t count, int threads, ParallelTask task) {
  const auto seats = static_cast<int>(std::min<int64_t>({count, threads, kMaxThreads}));
  if (seats <= 1 || inside_region) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }

  thread_local std::vector<Share> shares;
  thread_local std::vector<Worker*> invited;
  if (std::ssize(shares) < seats) {
    shares = std::vector<Share>(seats);
    invited.reserve(seats);
  }
  for (int seat = 0; seat < seats; ++seat) {
    const Range range = part_of(count, seats, seat);
    shares[seat].next.store(range.begin, std::memory_order_relaxed);
    shares[seat].end = range.end;
  }

  // Several runs at once may each want workers, up to the cores there are.
  static const int kCores = usable_cores().count;
  Region region{task, std::span(shares).first(seats)};
  invited.clear();
  for (int index = 0; index < std::max(seats, kCores) - 1 && std::ssize(invited) < seats - 1; ++index) {
    Worker* worker = Pool::instance().worker(index);
    if (worker == nullptr) break;
    if (worker->try_invite(region, static_cast<int>(invited.size()) + 1)) invited.push_back(worker);
  }
  region.work(0);
  for (Worker* worker : invited) worker->dismiss();
  if (region.error) std::rethrow_exception(region.error);
}

}  // namespace runnel

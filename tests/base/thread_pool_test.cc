#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <filesystem>
#include <thread>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "support/errors.h"

namespace runnel::test {
namespace {

/// Runs `task` once on each of that many threads: none goes on until all have come.
void on_each_thread(int threads, FunctionRef<void(int seat)> task) {
  std::atomic<int> arrived = 0;
  parallel_for(threads, threads, [&](int64_t /*index*/, int seat) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
    task(seat);
  });
}

/// Whether each index comes once, and no two threads have one seat at a time.
bool covers_each_index_once(int64_t count, int threads) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<bool>> is_taken(threads);
  std::atomic<bool> is_shared = false;
  parallel_for(count, threads, [&](int64_t index, int seat) {
    if (is_taken.at(seat).exchange(true)) is_shared = true;
    ++visits.at(index);
    is_taken[seat] = false;
  });
  return !is_shared && std::count(visits.begin(), visits.end(), 1) == count;
}

TEST(ThreadPool, RunsEachIndexOnce) {
  for (const int threads : {1, 2, 5}) {
    for (const int64_t count : {0, 1, 2, 7, 10000}) EXPECT_TRUE(covers_each_index_once(count, threads));
  }
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([] {
      for (int round = 0; round < 200; ++round) ASSERT_TRUE(covers_each_index_once(300, 3));
    });
  }
}

TEST(ThreadPool, PassesOnAWorkersExceptionAndStaysUsable) {
  for (const int thrower : {0, 2}) {
    const auto task = [&](int seat) { require(seat != thrower, "seat {} failed", seat); };
    EXPECT_THAT([&] { on_each_thread(3, task); }, fails_with(fmt::format("seat {} failed", thrower)));
  }
  std::atomic<int> seats = 0;
  on_each_thread(3, [&](int seat) { seats |= 1 << seat; });
  EXPECT_EQ(seats, 0b111);
}

TEST(ThreadPool, RunsANestedRegionOnItsCaller) {
  std::atomic<int> on_caller = 0;
  on_each_thread(2, [&](int /*seat*/) {
    const std::thread::id caller = std::this_thread::get_id();
    parallel_for(1000, 4, [&](int64_t /*index*/, int /*seat*/) { on_caller += std::this_thread::get_id() == caller; });
  });
  EXPECT_EQ(on_caller, 2000);
}

TEST(ThreadPool, StartsOnlyTheThreadsThatAForkedChildAsksFor) {
  GTEST_FLAG_SET(death_test_style, "fast");  // A plain fork.
  on_each_thread(5, [](int /*seat*/) {});
  const auto child = [] {
    on_each_thread(2, [](int /*seat*/) {});
    const std::filesystem::directory_iterator threads("/proc/self/task");
    std::_Exit(static_cast<int>(std::distance(begin(threads), end(threads))));
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(2), "");
  EXPECT_TRUE(covers_each_index_once(100, 5));
}

TEST(ThreadPool, LendsWorkersTheCallersFloatingPointMode) {
  for (const uint64_t mode : {FloatModeScope::kFlushDenormals, FloatModeScope::kStandard}) {
    const FloatModeScope scope(mode);
    on_each_thread(3, [&](int /*seat*/) { EXPECT_EQ(FloatModeScope::current(), mode); });
  }
}

TEST(ThreadPool, LeavesItsWorkersFreeToRunOnAnyCore) {
  const auto allowed_cores = [] {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  };
  const int callers = allowed_cores();
  for (int round = 0; round < 10; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // So that they have to be woken.
    on_each_thread(2, [&](int /*seat*/) { EXPECT_EQ(allowed_cores(), callers); });
  }
}

TEST(ThreadPool, CountsWorkersMemoryAgainstTheCallersBudget) {
  const auto budget = std::make_shared<MemoryBudget>(1000);
  const BudgetScope scope(&budget);
  std::array<std::shared_ptr<std::byte>, 2> blocks;
  const auto take_too_much = [&] { on_each_thread(2, [&](int seat) { blocks.at(seat) = allocate(600); }); };
  EXPECT_THAT(take_too_much, fails_with("memory limit", ErrorCode::kOutOfMemory));
  blocks = {};
  EXPECT_NE(allocate(1000), nullptr);
}

TEST(FloatModeScope, RestoresTheCallersModeAndFlags) {
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  volatile float number = 0;
  number = 1 / number;
  const uint64_t before = FloatModeScope::current();
  {
    const FloatModeScope scope(FloatModeScope::kFlushDenormals);
    number = 1e-30F;
    number = number * 1e-10F;
  }
  EXPECT_EQ(number, 0);
  EXPECT_EQ(FloatModeScope::current(), before);
  EXPECT_NE(std::fetestexcept(FE_DIVBYZERO), 0);
  std::fesetround(FE_TONEAREST);
}

}  // namespace
}  // namespace runnel::test

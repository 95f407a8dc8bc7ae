#include "base/lock.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <latch>
#include <thread>

namespace runnel::test {
namespace {

TEST(Lock, LetsItsHolderAndThoseItWaitsForFinishBeforeAFork) {
  GTEST_FLAG_SET(death_test_style, "fast");  // A plain fork.
  std::mutex outer;
  std::mutex inner;
  bool is_finished = false;
  std::latch has_locked(1);
  const std::jthread holder([&] {
    const Lock lock(outer);
    has_locked.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Lets the fork begin, though any order must work.
    const std::jthread worker([&] {
      const Lock workers_lock(inner);
      is_finished = true;
    });
  });
  has_locked.wait();
  const auto child = [&] {
    const Lock lock(inner);
    std::_Exit(is_finished && outer.try_lock() ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace runnel::test

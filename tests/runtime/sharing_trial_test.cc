#include "runtime/sharing_trial.h"

#include <gtest/gtest.h>

namespace runnel::test {
namespace {

/// How many runs are shared, if they take these microseconds.
int shared_runs(SharingTrial& trial, int alone, int shared, int runs = 5000) {
  int count = 0;
  for (int run = 0; run < runs; ++run) {
    count += trial.shares() ? 1 : 0;
    trial.finish_run(std::chrono::microseconds(trial.shares() ? shared : alone));
  }
  return count;
}

TEST(SharingTrial, FollowsWhicheverIsClearlyFaster) {
  SharingTrial trial;
  EXPECT_GT(shared_runs(trial, 100, 60), 4950);
  shared_runs(trial, 100, 150);
  EXPECT_LT(shared_runs(trial, 100, 150), 50);
  EXPECT_LT(shared_runs(trial, 100, 95), 50);
}

TEST(SharingTrial, SoonCorrectsAFirstVerdict) {
  SharingTrial trial;
  shared_runs(trial, 100, 900, 12);
  EXPECT_GT(shared_runs(trial, 100, 60, 300), 220);
}

}  // namespace
}  // namespace runnel::test

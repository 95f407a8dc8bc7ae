#include "runtime/memory_planner.h"

#include <gtest/gtest.h>

#include "support/errors.h"
#include "support/random.h"

namespace runnel::test {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int kSteps = 40;

int64_t most_bytes_alive(const std::vector<Lifetime>& blocks) {
  std::array<int64_t, kSteps> alive{};
  for (const Lifetime& block : blocks) {
    for (int step = block.first; step <= block.last; ++step) alive.at(step) += round_up(block.bytes, kAlignment);
  }
  return std::ranges::max(alive);
}

TEST(MemoryPlanner, KeepsLivingBlocksApartAndWastesLittle) {
  Random random(1);
  int64_t planned = 0;
  int64_t needed = 0;
  for (int round = 0; round < 500; ++round) {
    std::vector<Lifetime> blocks(random.size(60));
    for (Lifetime& block : blocks) {
      block = {.bytes = random.size(100000) - 1, .first = random.index(kSteps)};
      block.last = std::min(block.first + static_cast<int>(random.size(20)), kSteps) - 1;
    }
    const MemoryPlan plan = plan_memory(blocks, kAlignment);
    for (size_t i = 0; i < blocks.size(); ++i) {
      const Range own{plan.offsets[i], plan.offsets[i] + blocks[i].bytes};
      ASSERT_TRUE(own.begin >= 0 && own.begin % kAlignment == 0 && own.end <= plan.bytes);
      for (size_t j = 0; j < i; ++j) {
        const Range shared{std::max(own.begin, plan.offsets[j]), std::min(own.end, plan.offsets[j] + blocks[j].bytes)};
        ASSERT_TRUE(shared.empty() || blocks[i].last < blocks[j].first || blocks[j].last < blocks[i].first);
      }
    }
    planned += plan.bytes;
    needed += most_bytes_alive(blocks);
  }
  EXPECT_LT(planned, needed * 5 / 4);
}

TEST(MemoryPlanner, TakesTurnsBetweenTwoBlocksAlongAChain) {
  std::vector<Lifetime> blocks;
  for (int step = 0; step < 100; ++step) blocks.push_back({1024, step, step + 1});
  EXPECT_EQ(plan_memory(blocks, kAlignment).bytes, 2048);
}

TEST(MemoryPlanner, KeepsSizesApartForThreadsUnlessThatTakesMuch) {
  std::vector<Lifetime> blocks = {{128, 0, 1}, {256, 2, 3}, {128, 4, 5}};
  EXPECT_EQ(plan_shared_memory(blocks, kAlignment).offsets, (std::vector<int64_t>{0, 128, 0}));
  for (Lifetime& block : blocks) block.bytes <<= 20;
  EXPECT_EQ(plan_shared_memory(blocks, kAlignment).bytes, 256 << 20);
}

TEST(MemoryPlanner, JoinsNeighbouringGaps) {
  const std::vector<Lifetime> blocks = {{64, 0, 0}, {64, 0, 2}, {64, 0, 1}, {64, 0, 9}, {192, 3, 9}};
  EXPECT_EQ(plan_memory(blocks, kAlignment).bytes, 256);
}

TEST(MemoryPlanner, RefusesATotalThatOverflows) {
  const std::vector<Lifetime> blocks(3, {int64_t{1} << 62, 0, 0});
  EXPECT_THAT([&] { plan_memory(blocks, kAlignment); }, fails_with("too large"));
}

}  // namespace
}  // namespace runnel::test

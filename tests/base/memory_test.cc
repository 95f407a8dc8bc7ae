#include "base/memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "support/errors.h"

namespace runnel::test {
namespace {

constexpr size_t kLarge = 1 << 20;

TEST(MemoryBudget, RefusesWhatWouldPassItsLimitAndTakesNothing) {
  const auto budget = std::make_shared<MemoryBudget>(3 * kLarge);
  const BudgetScope scope(&budget);
  const auto held = allocate(2 * kLarge);
  for (const size_t bytes : {kLarge + 1, size_t{1} << 62}) {
    EXPECT_THAT([&] { allocate(bytes); }, fails_with("memory limit", ErrorCode::kOutOfMemory));
  }
  EXPECT_NE(allocate(kLarge), nullptr);
}

TEST(MemoryBudget, ReusesABlockForASizeThatCreepsUp) {
  MemoryBudget budget(0);
  const MemoryBudget::Block first = budget.take(kLarge + 1);
  std::memset(first.memory, 1, first.bytes);
  budget.give_back(first);
  for (size_t bytes = kLarge; bytes < kLarge + kLarge / 10; bytes += 5000) {
    const MemoryBudget::Block block = budget.take(bytes);
    ASSERT_EQ(block.memory, first.memory);
    ASSERT_EQ(static_cast<const char*>(block.memory)[kLarge / 2], 1) << "the pages went back to the system";
    std::memset(block.memory, 1, bytes);
    budget.give_back(block);
  }
}

TEST(MemoryBudget, KeepsTheBlocksOfEachStageOfARun) {
  MemoryBudget budget(0);
  budget.release_spares();
  for (int run = 0; run < 3; ++run) {
    for (const size_t bytes : {kLarge, 4 * kLarge}) {
      const MemoryBudget::Block block = budget.take(bytes);
      char& mark = static_cast<char*>(block.memory)[kLarge / 2];
      if (run > 0) {
        ASSERT_EQ(mark, run) << "the pages went back to the system";
      }
      mark = static_cast<char>(run + 1);
      budget.give_back(block);
    }
  }
}

TEST(MemoryBudget, KeepsNoMoreSparesThanItMay) {
  MemoryBudget budget(0, /*most_spare_bytes=*/kLarge);
  const auto is_marked = [](MemoryBudget::Block block) { return static_cast<char*>(block.memory)[kLarge / 2] == 'x'; };
  std::array blocks = {budget.take(kLarge), budget.take(kLarge)};
  for (const MemoryBudget::Block& block : blocks) std::memset(block.memory, 'x', block.bytes);
  for (const MemoryBudget::Block& block : blocks) budget.give_back(block);
  blocks = {budget.take(kLarge), budget.take(kLarge)};
  EXPECT_EQ(std::ranges::count_if(blocks, is_marked), 1);
  for (const MemoryBudget::Block& block : blocks) budget.give_back(block);
}

TEST(Buffer, TakesNoMoreThanItNeedsWhereMemoryIsLimited) {
  const auto budget = std::make_shared<MemoryBudget>(3 * kLarge);
  const BudgetScope scope(&budget);
  EXPECT_NE(Buffer().reserve(3 * kLarge), nullptr);
}

TEST(Buffer, NeverHoldsTheOldAndTheNewMemoryTogether) {
  const auto budget = std::make_shared<MemoryBudget>(1000);
  const BudgetScope scope(&budget);
  Buffer buffer;
  buffer.reserve(600);
  const std::byte* grown = buffer.reserve(900);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(grown) % kCacheLine, 0);
  EXPECT_EQ(buffer.reserve(10), grown);
}

}  // namespace
}  // namespace runnel::test

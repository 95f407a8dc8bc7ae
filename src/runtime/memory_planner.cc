#include "runtime/memory_planner.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>

#include "base/error.h"
#include "base/range.h"

namespace runnel {
namespace {

/// A best-fit allocator over an arena that grows at its end.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    }
    if (best == gaps_.end()) return grow(bytes);
    const auto [offset, size] = *best;
    gaps_.erase(best);
    if (size > bytes) gaps_.emplace(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    auto gap = gaps_.emplace(offset, bytes).first;
    if (gap != gaps_.begin() && join_with_next(std::prev(gap))) gap = std::prev(gaps_.upper_bound(offset));
    join_with_next(gap);
  }

  int64_t size() const { return size_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;  // Sizes by offset.

  int64_t grow(int64_t bytes) {
    int64_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      gaps_.erase(offset);
    }
    size_ = checked_add(offset, bytes);
    return offset;
  }

  bool join_with_next(Gaps::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || gap->first + gap->second != next->first) return false;
    gap->second += next->second;
    gaps_.erase(next);
    return true;
  }

  Gaps gaps_;
  int64_t size_ = 0;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> blocks, int64_t alignment) {
  const auto size_of = [&](size_t block) {
    return checked_multiply(ceil_div(blocks[block].bytes, alignment), alignment);
  };
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t block) { return blocks[block].first; });

  MemoryPlan plan{std::vector<int64_t>(blocks.size())};
  Arena arena;
  using Ending = std::pair<int, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> living;
  for (const size_t block : order) {
    if (blocks[block].bytes == 0) continue;
    for (; !living.empty() && living.top().first < blocks[block].first; living.pop()) {
      arena.give_back(plan.offsets[living.top().second], size_of(living.top().second));
    }
    plan.offsets[block] = arena.take(size_of(block));
    living.emplace(blocks[block].last, block);
  }
  plan.bytes = arena.size();
  return plan;
}

MemoryPlan plan_shared_memory(std::span<const Lifetime> blocks, int64_t alignment) {
  constexpr int64_t kMostExtraBytes = 12 << 20;
  std::map<int64_t, std::vector<size_t>> by_size;
  for (size_t block = 0; block < blocks.size(); ++block) by_size[blocks[block].bytes].push_back(block);

  MemoryPlan apart{std::vector<int64_t>(blocks.size())};
  for (const auto& [size, members] : by_size) {
    std::vector<Lifetime> alike;
    for (const size_t block : members) alike.push_back(blocks[block]);
    const MemoryPlan part = plan_memory(alike, alignment);
    for (size_t i = 0; i < members.size(); ++i) apart.offsets[members[i]] = apart.bytes + part.offsets[i];
    apart.bytes = checked_add(apart.bytes, part.bytes);
  }
  MemoryPlan tight = plan_memory(blocks, alignment);
  return apart.bytes - tight.bytes <= kMostExtraBytes ? apart : tight;
}

}  // namespace runnel

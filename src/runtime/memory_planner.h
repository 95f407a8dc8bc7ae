#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace runnel {

/// Memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Places blocks in one arena so that none overlap while both live. Offsets are multiples of `alignment`.
MemoryPlan plan_memory(std::span<const Lifetime> blocks, int64_t alignment);

/// The same for steps that threads share out. Where it takes little more memory, a block follows only one of its own
/// size, so that each thread writes where it wrote before and no cache line has to change cores.
MemoryPlan plan_shared_memory(std::span<const Lifetime> blocks, int64_t alignment);

}  // namespace runnel

// The copying behind gathers and scatters.
#pragma once

#include <cstring>

#include "base/range.h"
#include "base/strided.h"

namespace runnel {

/// Where a run starts in the source and in the target, in elements.
struct RunStarts {
  int64_t from;
  int64_t to;
};

/// Copies `length` elements between dense tensors for each of `runs`, whose places `locate(run)` gives in turn.
template <class Locate>
void move_runs(const Tensor& from, const Tensor& to, int64_t length, Range runs, Locate locate) {
  const auto width = static_cast<int64_t>(element_size(from.dtype()));
  // All that the loop needs is in local copies, which its stores cannot alias.
  const auto for_each = [&](const auto& copy) {
    const Locate starts_of = locate;
    const std::byte* const source = from.data();
    std::byte* const target = to.data();
    for (int64_t run = runs.begin, end = runs.end, size = width; run < end; ++run) {
      const RunStarts starts = starts_of(run);
      copy(source + starts.from * size, target + starts.to * size);
    }
  };
  // A single number takes one instruction, if its size is a constant.
  if (length * width == 4) return for_each([](const std::byte* a, std::byte* b) { std::memcpy(b, a, 4); });
  if (length * width == 8) return for_each([](const std::byte* a, std::byte* b) { std::memcpy(b, a, 8); });
  for_each([&](const std::byte* a, std::byte* b) { copy_run(from.dtype(), a, 1, b, 1, length); });
}

}  // namespace runnel

// The loop that plain elementwise evaluation shares.
#pragma once

#include <array>
#include <span>

#include "base/elements.h"
#include "graph/context.h"

namespace runnel {

/// A run of consecutive output elements, and where the elements of up to three broadcast inputs lie for it.
struct Run {
  std::byte* output;
  int64_t count;
  std::array<const std::byte*, 3> inputs;
  std::array<int64_t, 3> strides;
};

inline constexpr int64_t kLongestRun = 512;

/// Visits from several threads.
void for_each_run(const EvalContext& c, FunctionRef<void(const Run&)> visit);

/// Widens the inputs to `T` block by block. `compute(a, b)` replaces `a` by the results; `b` is empty for one input.
template <Wide T>
void map_blocks(const EvalContext& c, FunctionRef<void(std::span<T> a, std::span<const T> b)> compute) {
  for_each_run(c, [&](const Run& run) {
    std::array<std::array<T, kLongestRun>, 2> storage;
    std::array<std::span<T>, 2> blocks;
    for (int i = 0; i < c.size(); ++i) {
      blocks[i] = std::span(storage[i]).first(run.count);
      load_elements(c.input(i).dtype(), run.inputs[i], run.strides[i], blocks[i]);
    }
    compute(blocks[0], blocks[1]);
    store_elements<T>(blocks[0], c.output().dtype(), run.output);
  });
}

}  // namespace runnel

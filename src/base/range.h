// Half-open ranges, and the integer arithmetic of dividing work into them.
#pragma once

#include <algorithm>
#include <cstdint>

namespace runnel {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool operator==(const Range&) const = default;
};

/// For a count that is not negative and a positive step.
constexpr int64_t ceil_div(int64_t count, int64_t step) { return count / step + (count % step != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

/// Rounds toward minus infinity, whatever the signs.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

/// Part `index` of `count` items cut into `parts` nearly equal parts, at multiples of `grain`.
constexpr Range part_of(int64_t count, int64_t parts, int64_t index, int64_t grain = 1) {
  const int64_t grains = ceil_div(count, grain);
  return {std::min(count, grains * index / parts * grain), std::min(count, grains * (index + 1) / parts * grain)};
}

}  // namespace runnel

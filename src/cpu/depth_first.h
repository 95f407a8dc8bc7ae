// Takes strips of rows through several layers while they are in the cache.
#pragma once

#include <span>
#include <vector>

#include "cpu/layer.h"

namespace runnel::cpu {

/// Each thread takes a band of the last layer's rows, and keeps the images in between as a few rows of its own. Within
/// a band nothing is computed twice; where two bands meet, both compute the rows that their windows share.
class DepthFirst {
 public:
  DepthFirst(const Target& target, std::vector<const StripLayer*> layers, const RunContext& run);

  /// Whether this beats running the layers one after another. The results are the same either way.
  bool pays() const { return pays_; }

  /// Only the first layer's input and the last one's output need be set.
  void run(std::span<const LayerData> data, RunContext& run) const;

 private:
  void run_band(std::span<const LayerData> data, Range band, float* scratch) const;

  std::vector<const StripLayer*> layers_;
  int threads_;
  int64_t bands_;
  int64_t strip_rows_;
  std::vector<int64_t> ring_rows_;  // For each layer but the last.
  std::vector<int64_t> ring_offsets_;
  int64_t scratch_floats_ = 0;
  bool pays_;
};

}  // namespace runnel::cpu

// Attention for a few queries, straight from the keys and values as they lie.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/attention.cc"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "cpu/kernels/extremes-inl.h"
#include "cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kLineFloats = 16;

/// Of each query, for each key: first its product, and then its weight.
using Weights = std::array<std::array<float, AttendToSpan::kMostKeys>, AttendToSpan::kMostQueries>;

/// The address may lie past the end of a tensor, and so is not formed as a pointer into it.
HWY_INLINE void prefetch(ConstRows rows, int64_t row, int64_t first, int64_t count) {
  const uintptr_t start = reinterpret_cast<uintptr_t>(rows.data) + (row * rows.stride + first) * sizeof(float);
  for (int64_t i = 0; i < count; i += kLineFloats) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + i * sizeof(float)), 0, 2);  // NOLINT(*-int-to-ptr)
  }
}

/// e to the power of `x - largest`, which is 0 for minus infinity even where that is the largest.
HWY_INLINE Vec relative_weight(Vec x, float largest) {
  return exp_of_nonpositive(x - splat(largest == -HUGE_VALF ? 0 : largest));
}

/// Fetches the values meanwhile, so that memory is never idle.
template <int kQueries>
HWY_INLINE void multiply_keys(const AttendToSpan& p, Weights& products) {
  for (int64_t key = 0; key < p.key_count; ++key) {
    prefetch(p.values, key, 0, p.value_depth);
    Vec sums[kQueries];
    RUNNEL_UNROLL for (int q = 0; q < kQueries; ++q) sums[q] = zero();
    for_each_vector(p.depth, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      const Vec k = lanes.load(p.keys.row(key) + i);
      RUNNEL_UNROLL for (int q = 0; q < kQueries; ++q) {
        sums[q] = hn::MulAdd(lanes.load(p.queries[q].elements + i), k, sums[q]);
      }
    });
    RUNNEL_UNROLL for (int q = 0; q < kQueries; ++q) products[q][key] = sum_of_lanes(sums[q]);
  }
}

void weigh_keys(const AttendToSpan& p, const AttendToSpan::Query& query, float* weights) {
  float* seen = weights + query.first_key;
  const int64_t count = query.end_key - query.first_key;
  const Operand mask = query.mask.from(0, query.first_key);
  const Vec lowest = splat(-HUGE_VALF);
  Vec peaks = lowest;
  for_each_vector(count, [&](int64_t i, auto lanes) RUNNEL_INLINE {
    Vec score = lanes.load(seen + i) * splat(p.scale);
    if (mask.data != nullptr) score += mask.is_splat ? splat(*mask.data) : lanes.load(mask.data + i);
    lanes.store(score, seen + i);
    peaks = at_least(peaks, lanes.keep(score, lowest));
  });
  const float largest = max_of_lanes(peaks);
  Vec total = zero();
  for_each_vector(count, [&](int64_t i, auto lanes) RUNNEL_INLINE {
    const Vec weight = relative_weight(lanes.load_or(seen + i, lowest), largest);
    lanes.store(weight, seen + i);
    total += weight;
  });
  std::fill(weights, seen, 0);
  std::fill(seen + count, weights + p.key_count, 0);
  query.share[p.value_depth] = largest;
  query.share[p.value_depth + 1] = sum_of_lanes(total);
}

/// For some columns. Fetches the same columns of the next span's keys meanwhile.
template <int kQueries, int kVectors, class Lanes>
HWY_INLINE void sum_values(const AttendToSpan& p, const Weights& weights, int64_t column, Lanes lanes) {
  Vec sums[kQueries][kVectors];
  RUNNEL_UNROLL for (int i = 0; i < kQueries * kVectors; ++i) sums[i / kVectors][i % kVectors] = zero();
  for (int64_t key = 0; key < p.key_count; ++key) {
    prefetch(p.keys, p.key_count + key, column, kVectors * kLanes);
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec value = lanes.load(p.values.row(key) + column + v * kLanes);
      RUNNEL_UNROLL for (int q = 0; q < kQueries; ++q) {
        sums[q][v] = hn::MulAdd(splat(weights[q][key]), value, sums[q][v]);
      }
    }
  }
  RUNNEL_UNROLL for (int i = 0; i < kQueries * kVectors; ++i) {
    lanes.store(sums[i / kVectors][i % kVectors], p.queries[i / kVectors].share + column + i % kVectors * kLanes);
  }
}

template <int kQueries>
void attend(const AttendToSpan& given) {
  constexpr int kVectors = kRegisters / 2 / AttendToSpan::kMostQueries;
  const AttendToSpan p = given;  // A copy, which the stores cannot alias.
  Weights weights;
  multiply_keys<kQueries>(p, weights);
  for (int q = 0; q < kQueries; ++q) weigh_keys(given, given.queries[q], weights[q].data());
  int64_t column = 0;
  for (; column + kVectors * kLanes <= p.value_depth; column += kVectors * kLanes) {
    sum_values<kQueries, kVectors>(p, weights, column, Whole{});
  }
  for_each_vector(p.value_depth - column,
                  [&](int64_t i, auto lanes) RUNNEL_INLINE { sum_values<kQueries, 1>(p, weights, column + i, lanes); });
}

void attend_to_span(const AttendToSpan& p) {
  constexpr std::array kByCount = {attend<1>, attend<2>, attend<3>, attend<4>};
  static_assert(kByCount.size() == AttendToSpan::kMostQueries);
  kByCount[p.query_count - 1](p);
}

void merge_shares(ConstRows shares, Extent extent, bool zero_if_all_masked, float* result) {
  const int64_t depth = extent.columns;
  float largest = -HUGE_VALF;
  for (int64_t i = 0; i < extent.rows; ++i) largest = std::max(largest, shares.row(i)[depth]);

  std::fill_n(result, depth, 0);
  float total = 0;
  for (int64_t i = 0; i < extent.rows; ++i) {
    const float* share = shares.row(i);
    const Vec weight = relative_weight(splat(share[depth]), largest);
    total += hn::GetLane(weight) * share[depth + 1];
    for_each_vector(depth, [&](int64_t column, auto lanes) RUNNEL_INLINE {
      lanes.store(hn::MulAdd(lanes.load(share + column), weight, lanes.load(result + column)), result + column);
    });
  }
  const bool is_zero = zero_if_all_masked && total == 0;
  for_each_vector(depth, [&](int64_t column, auto lanes) RUNNEL_INLINE {
    lanes.store(is_zero ? zero() : lanes.load(result + column) / splat(total), result + column);
  });
}

void add_attention_kernels(Kernels& kernels) {
  kernels.attend_to_span = attend_to_span;
  kernels.merge_shares = merge_shares;
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_attention_kernels)
}  // namespace runnel::cpu
#endif

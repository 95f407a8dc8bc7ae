// Measuring and scaling weights for the paired kernel. Loading a model spends much of its time here.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/balance.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

using Panel = BalanceKernels::Panel;

/// The sum of `term(row)` over the rows, in chains that do not wait for each other.
template <class Term>
HWY_INLINE Vec sum_down(int64_t rows, const Term& term) {
  Vec sums[4] = {zero(), zero(), zero(), zero()};
  int64_t row = 0;
  while (row + 4 <= rows) {
    RUNNEL_UNROLL for (Vec& sum : sums) sum += term(row++);
  }
  while (row < rows) sums[0] += term(row++);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

HWY_INLINE Vec by_row_factor(const Panel& p, int64_t row, int64_t column) {
  return Whole::load(p.weights.row(row) + column) * splat(p.row_factors[row]);
}

void sum_columns(const Panel& p, float* sums) {
  for (int64_t column = 0; column < p.weights.stride; column += kLanes) {
    const auto magnitude = [&](int64_t row) RUNNEL_INLINE { return hn::Abs(by_row_factor(p, row, column)); };
    Whole::store(sum_down(p.depth, magnitude), sums + column);
  }
}

void add_row_sums(const Panel& p, float* sums) {
  for (int64_t row = 0; row < p.depth; ++row) {
    Vec sum = zero();
    for (int64_t column = 0; column < p.weights.stride; column += kLanes) {
      sum = hn::MulAdd(hn::Abs(Whole::load(p.weights.row(row) + column)), Whole::load(p.column_factors + column), sum);
    }
    sums[row] += sum_of_lanes(sum);
  }
}

float count_large(const Panel& p, float magnitude) {
  Vec total = zero();
  for (int64_t column = 0; column < p.weights.stride; column += kLanes) {
    const Vec factors = Whole::load(p.column_factors + column);
    total += sum_down(p.depth, [&](int64_t row) RUNNEL_INLINE {
      return at_most(hn::Abs(by_row_factor(p, row, column) * factors), splat(magnitude));
    });
  }
  return sum_of_lanes(total) / magnitude;
}

void scale_and_sum_pairs(const Panel& given, float* sums) {
  const Panel p = given;  // A copy, which the stores cannot alias.
  for (int64_t column = 0; column < p.weights.stride; column += kLanes) {
    const Vec factors = Whole::load(p.column_factors + column);
    const auto scale = [&](int64_t row) RUNNEL_INLINE {
      const Vec scaled = by_row_factor(p, row, column) * factors;
      Whole::store(scaled, p.weights.row(row) + column);
      return scaled;
    };
    const auto scale_triple = [&](int64_t triple) RUNNEL_INLINE {
      const Vec first = scale(3 * triple);
      const Vec second = scale(3 * triple + 1);
      scale(3 * triple + 2);
      return first * second;
    };
    Whole::store(sum_down(p.depth / 3, scale_triple), sums + column);
    for (int64_t row = p.depth / 3 * 3; row < p.depth; ++row) scale(row);
  }
}

void add_balance_kernels(Kernels& kernels) {
  kernels.balance = {sum_columns, add_row_sums, count_large, scale_and_sum_pairs};
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_balance_kernels)
}  // namespace runnel::cpu
#endif

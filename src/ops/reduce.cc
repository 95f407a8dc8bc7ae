#include "ops/reduce.h"

#include <array>
#include <cmath>

#include "base/elements.h"
#include "ops/blocks.h"
#include "ops/combine.h"

namespace runnel {
namespace {

using enum ReduceKind;

template <class T>
T identity(ReduceKind kind, DType dtype) {
  if (kind != kMin && kind != kMax) return kind == kProduct ? 1 : 0;
  if constexpr (std::is_integral_v<T>) {
    const int value_bits = dtype == DType::kBool ? 1 : bit_width(dtype) - (family_of(dtype) == TypeFamily::kSigned);
    const auto largest = static_cast<T>(UINT64_MAX >> (64 - value_bits));
    return kind == kMin ? largest : (family_of(dtype) == TypeFamily::kSigned ? ~largest : 0);
  } else {
    return kind == kMin ? HUGE_VAL : -HUGE_VAL;
  }
}

/// Combines `values` into totals that lie `stride` apart: 1, or 0 for a single one.
template <ReduceKind kKind, class T>
void accumulate(std::span<const T> values, T* totals, int64_t stride, T neutral) {
  constexpr size_t kChains = 8;  // So that each step need not wait for the last.
  size_t i = 0;
  if (stride == 0 && values.size() >= kChains) {
    std::array<T, kChains> chains;
    chains.fill(neutral);
    for (; i + kChains <= values.size(); i += kChains) {
      for (size_t chain = 0; chain < kChains; ++chain) chains[chain] = combine(kKind, chains[chain], values[i + chain]);
    }
    for (const T chain : chains) *totals = combine(kKind, *totals, chain);
  }
  for (; i < values.size(); ++i) totals[i * stride] = combine(kKind, totals[i * stride], values[i]);
}

template <class T>
constexpr std::array kAccumulators = {accumulate<kSum, T>, accumulate<kSum, T>, accumulate<kProduct, T>,
                                      accumulate<kMin, T>, accumulate<kMax, T>};  // By ReduceKind.

}  // namespace

std::string Reduce::describe() const {
  constexpr std::array kNames = {"sum", "mean", "product", "min", "max"};
  return fmt::format("{} over {}", kNames.at(static_cast<size_t>(kind)), join(axes));
}

Type Reduce::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kind == kMin || kind == kMax ? kNumbersOrBools : kNumbers);
  Type result = x.plain();
  for (const int axis : axes) result.shape[checked_axis(axis, x.rank())] = 1;
  if (kind == kProduct && x.contents && product(result.shape) == 1) result.contents = {product(*x.contents)};
  return result;
}

void Reduce::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  Tensor& y = c.output();
  Shape shape = x.shape();
  std::array strides = {Layout::of(y).broadcast(shape).strides};
  merge_axes(shape, strides);
  with_wide_type(x.dtype(), [&]<class T>() {
    const T neutral = identity<T>(kind, x.dtype());
    const int64_t stride = strides[0].back();
    std::vector<T> totals(y.size(), neutral);
    std::array<T, kLongestRun> storage;
    for (int64_t row = 0; row < x.size(); row += shape.back()) {
      T* const row_totals = &totals[offset_of(row, shape, strides[0])];
      for (int64_t first = 0; first < shape.back(); first += kLongestRun) {
        const std::span block = std::span(storage).first(std::min(kLongestRun, shape.back() - first));
        load_elements<T>(x.dtype(), x.data() + (row + first) * element_size(x.dtype()), 1, block);
        kAccumulators<T>.at(static_cast<size_t>(kind))(block, row_totals + first * stride, stride, neutral);
      }
    }
    if (kind == kMean && y.size() > 0 && (x.size() > 0 || !std::is_integral_v<T>)) {
      const int64_t count = x.size() / y.size();
      for (T& total : totals) total /= static_cast<T>(count);
    }
    narrow(totals, y);
  });
}

}  // namespace runnel

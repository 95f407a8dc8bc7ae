#include "ops/reduce.h"

#include <array>
#include <cmath>

#include "base/elements.h"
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
    const std::vector<T> values = widen<T>(x);
    std::vector<T> totals(y.size(), identity<T>(kind, x.dtype()));
    for (int64_t first = 0; first < x.size(); first += shape.back()) {
      T* total = &totals[offset_of(first, shape, strides[0])];
      for (int64_t i = 0; i < shape.back(); ++i, total += strides[0].back()) {
        *total = combine(kind, *total, values[first + i]);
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

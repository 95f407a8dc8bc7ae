#include "ops/cumulative.h"

#include "base/elements.h"
#include "ops/combine.h"

namespace runnel {
namespace {

double log_add_exp(double a, double b) {
  const double larger = combine(ReduceKind::kMax, a, b);
  return std::isfinite(larger) ? larger + std::log1p(std::exp(-std::abs(a - b))) : larger;
}

template <class T, class Step>
void accumulate(const EvalContext& c, int axis, const Step& step) {
  const AxisSplit split(c.input(0).shape(), axis);
  std::vector<T> values = widen<T>(c.input(0));
  for (int64_t outer = 0; outer < split.outer && !values.empty(); ++outer) {
    for (int64_t i = split.index(outer, 1); i < split.index(outer + 1, 0); ++i) {
      values[i] = step(values[i - split.inner], values[i]);
    }
  }
  narrow(values, c.output());
}

}  // namespace

Type Cumulative::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kind == Kind::kLogSumExp ? kFloats : kNumbers);
  checked_axis(axis, x.rank());
  return x.plain();
}

void Cumulative::eval(const EvalContext& c) const {
  if (kind == Kind::kLogSumExp) return accumulate<double>(c, axis, log_add_exp);
  const ReduceKind reduction = kind == Kind::kSum ? ReduceKind::kSum : ReduceKind::kProduct;
  with_wide_type(c.input(0).dtype(), [&]<class T>() {
    accumulate<T>(c, axis, [reduction](T total, T x) { return combine(reduction, total, x); });
  });
}

}  // namespace runnel

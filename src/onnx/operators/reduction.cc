// Reductions and running totals.
#include <cmath>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/cumulative.h"

namespace runnel::onnx {
namespace {

using Reducer = std::function<Wire(Wire x, const Axes& axes)>;

Lowering reduction(Reducer reducer) {
  return [apply = std::move(reducer)](const Call& call) {
    const Wire x = call.input(0);
    Axes axes = call.axes("axes", 1).value_or(Axes());
    if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = identity_order(x.rank());
    const Wire y = cast_like(apply(x, axes), x);
    return call.flag("keepdims", true) ? y : squeeze(y, axes);
  };
}

Lowering reduction(ReduceKind kind) {
  return reduction([kind](Wire x, const Axes& axes) { return reduce(kind, x, axes); });
}

Wire sum_of_squares(Wire x, const Axes& axes) { return sum(widened(x) * widened(x), axes); }

Wire log_sum_exp(Wire given, const Axes& axes) {
  const Wire x = as_real(given);
  const Wire peak = largest(x, axes);
  const Wire shift = select(less(abs(peak), HUGE_VAL), peak, 0);
  return log(sum(exp(x - shift), axes)) + shift;
}

Lowering cumulative(Cumulative::Kind kind) {
  return [kind](const Call& call) {
    const int axis = checked_axis(call.constant_integer(1), call.input(0).rank());
    const auto oriented = [&](Wire x) { return call.flag("reverse") ? reversed(x, axis) : x; };
    Wire x = oriented(call.input(0));
    if (call.flag("exclusive")) x = pad_axis(x, axis, 1, -1, kind == Cumulative::Kind::kSum ? 0 : 1);
    return oriented(emit(Cumulative{kind, axis}, {x}));
  };
}

Wire lower_log_cum_sum_exp(const Call& call) {
  return emit(Cumulative{Cumulative::Kind::kLogSumExp, call.axis("axis", 0, call.input(0).rank())}, {call.input(0)});
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"CumProd", cumulative(Cumulative::Kind::kProduct)},
      {"CumSum", cumulative(Cumulative::Kind::kSum)},
      {"LogCumSumExp", lower_log_cum_sum_exp},
      {"ReduceL1", reduction([](Wire x, const Axes& axes) { return sum(abs(x), axes); })},
      {"ReduceL2", reduction([](Wire x, const Axes& axes) { return sqrt(sum_of_squares(as_real(x), axes)); })},
      {"ReduceLogSum", reduction([](Wire x, const Axes& axes) { return log(sum(as_real(x), axes)); })},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ReduceMax", reduction(ReduceKind::kMax)},
      {"ReduceMean", reduction(ReduceKind::kMean)},
      {"ReduceMin", reduction(ReduceKind::kMin)},
      {"ReduceProd", reduction(ReduceKind::kProduct)},
      {"ReduceSum", reduction(ReduceKind::kSum)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
  };
}

}  // namespace runnel::onnx

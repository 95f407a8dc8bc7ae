#include "ops/normalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "ops/matmul.h"

namespace runnel {
namespace {

/// Copies each run along `axis` out, lets `change` work on it, and stores it.
void transform_runs(const EvalContext& c, int axis, FunctionRef<void(std::span<double>)> change) {
  std::vector<double> values = widen<double>(c.input(0));
  if (values.empty()) return;
  const AxisSplit split(c.input(0).shape(), axis);
  std::vector<double> run(split.size);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      for (int64_t i = 0; i < split.size; ++i) run[i] = values[split.index(outer, i, inner)];
      change(run);
      for (int64_t i = 0; i < split.size; ++i) values[split.index(outer, i, inner)] = run[i];
    }
  }
  narrow(values, c.output());
}

}  // namespace

void softmax_in_place(std::span<double> values, bool logarithm) {
  if (values.empty()) return;
  const auto peak = std::ranges::max_element(values);
  const double largest = *peak;
  double others = 0;  // Kept apart from the peak's 1, so that a log-probability near 0 keeps its digits.
  for (const double& x : values) others += &x == &*peak ? std::expm1(x - largest) : std::exp(x - largest);
  for (double& x : values) x = logarithm ? x - largest - std::log1p(others) : std::exp(x - largest) / (1 + others);
}

Type Softmax::infer(const InferContext& c) const {
  checked_axis(axis, c.tensor(0, kFloats).rank());
  return c.tensor(0).plain();
}

void Softmax::eval(const EvalContext& c) const {
  transform_runs(c, axis, [&](std::span<double> run) { softmax_in_place(run, logarithm); });
}

Type Normalize::infer(const InferContext& c) const {
  c.expect_rank_at_least(0, 1);
  return c.tensor(0, kFloats).plain();
}

void Normalize::eval(const EvalContext& c) const {
  transform_runs(c, c.input(0).rank() - 1, [&](std::span<double> run) {
    const auto count = static_cast<double>(run.size());
    const double mean = centre ? std::accumulate(run.begin(), run.end(), 0.0) / count : 0;
    for (double& x : run) x -= mean;
    const double deviation = std::sqrt(dot(run.data(), run.data(), std::ssize(run)) / count + epsilon);
    for (double& x : run) x /= deviation;
  });
}

}  // namespace runnel

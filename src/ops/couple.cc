#include "ops/couple.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/matmul.h"

namespace runnel {
namespace {

/// The matrix Q of the quadratic form p'Qp that the class probabilities minimize.
std::vector<double> quadratic_form(const double* wins, int64_t classes) {
  std::vector<double> q(classes * classes);
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      const double win = *wins++;
      q[i * classes + i] += (1 - win) * (1 - win);
      q[j * classes + j] += win * win;
      q[i * classes + j] = q[j * classes + i] = -win * (1 - win);
    }
  }
  return q;
}

void minimize(const std::vector<double>& q, std::span<double> p) {
  constexpr int kMostRounds = 100;
  const int64_t classes = std::ssize(p);
  const double tolerance = 0.005 / static_cast<double>(classes);
  std::vector<double> qp(classes);
  const auto value = [&] {
    for (int64_t i = 0; i < classes; ++i) qp[i] = dot(&q[i * classes], p.data(), classes);
    return dot(p.data(), qp.data(), classes);
  };
  std::ranges::fill(p, 1 / static_cast<double>(classes));
  for (int round = 0; round < kMostRounds; ++round) {
    const double current = value();
    if (std::ranges::all_of(qp, [&](double slope) { return std::abs(slope - current) < tolerance; })) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double before = value();
      const double step = (before - qp[i]) / q[i * classes + i];
      p[i] += step;
      for (double& share : p) share /= 1 + step;
    }
  }
}

}  // namespace

Type CoupleProbabilities::infer(const InferContext& c) const {
  c.expect_rank(0, 2);
  c.expect_dim(0, 1, checked_multiply(classes, classes - 1) / 2);
  return Type::tensor(c.tensor(0, kFloats).dtype, {c.tensor(0).dim(0), classes});
}

void CoupleProbabilities::eval(const EvalContext& c) const {
  const std::vector<double> wins = widen<double>(c.input(0));
  std::vector<double> probabilities(c.output().size());
  for (int64_t row = 0; row < c.output().dim(0); ++row) {
    minimize(quadratic_form(wins.data() + row * c.input(0).dim(1), classes),
             std::span(probabilities).subspan(row * classes, classes));
  }
  narrow(probabilities, c.output());
}

}  // namespace runnel

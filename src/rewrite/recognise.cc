#include <cmath>
#include <numbers>

#include "ops/normalize.h"
#include "ops/reduce.h"
#include "rewrite/pattern.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

using enum UnaryKind;

Pattern clamp(const Pattern& x, double low, double high) {
  const auto is_that_clamp = [=](Wire wire) {
    return wire.op<Unary>() && *wire.op<Unary>() == Unary{kClamp, low, high};
  };
  return Pattern(is_that_clamp, {x});
}

Pattern mean_of_last_axis(const Pattern& x) {
  const auto is_that_mean = [](Wire wire) {
    return wire.op<Reduce>() && *wire.op<Reduce>() == Reduce{ReduceKind::kMean, {wire.rank() - 1}};
  };
  return Pattern(is_that_mean, {x});
}

Rule swish() {
  const Pattern x;
  const Pattern slope = any_scalar();
  return rule("swish", x * unary(kSigmoid, Pattern::any_of({x, x * slope})),
              [=](const Match& m) { return unary(kSwish, m[x], m[slope] ? *m[slope].scalar() : 1); });
}

Rule hard_sigmoid() {
  const Pattern x;
  return rule("hard-sigmoid", scaled(clamp(x + 3, 0, 6), 1.0 / 6),
              [=](const Match& m) { return unary(kHardSigmoid, m[x], 1.0 / 6, 0.5); });
}

Rule hard_swish() {
  const Pattern x;
  const Pattern gate = unary(kHardSigmoid, x);
  const Pattern relu6 = clamp(x + 3, 0, 6);
  const Pattern formula = Pattern::any_of({x * gate, scaled(x * relu6, 1.0 / 6), scaled(x, 1.0 / 6) * relu6});
  return rule("hard-swish", formula, [=](const Match& m) {
    const Unary line = m[gate] ? *m[gate].op<Unary>() : Unary{kHardSigmoid, 1.0 / 6, 0.5};
    return unary(kHardSwish, m[x], line.alpha, line.beta);
  });
}

Rule gelu() {
  const Pattern x;
  const Pattern formula = product_of(x, unary(kErf, scaled(x, 1 / std::numbers::sqrt2)) + 1, 0.5);
  return rule("gelu", formula, [=](const Match& m) { return unary(kGelu, m[x]); });
}

Rule gelu_tanh() {
  constexpr double kCubic = 0.044715;
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Pattern x;
  const Pattern cubic_term = Pattern::any_of({product_of(x * x, x, kCubic), product_of(x, kCubic, x) * x});
  const Pattern argument =
      Pattern::any_of({(x + cubic_term) * slope, product_of(x, slope, product_of(x, kCubic, x) + 1)});
  return rule("gelu-tanh", product_of(x, unary(kTanh, argument) + 1, 0.5),
              [=](const Match& m) { return unary(kGeluTanh, m[x]); });
}

Rule normalize() {
  const Pattern x;
  const Pattern epsilon = any_scalar();
  const Pattern deviation = unary(kSqrt, mean_of_last_axis(x * x) + epsilon);
  return rule("normalize", Pattern::any_of({x / deviation, x * unary(kReciprocal, deviation)}),
              [=](const Match& m) { return emit(Normalize{*m[epsilon].scalar(), /*centre=*/false}, {m[x]}); });
}

Wire centre_normalize(const Normalize& op, const Node& node) {
  static const Pattern kX;
  static const Pattern kCentred = kX - mean_of_last_axis(kX);
  const Match m(kCentred, node.input(0));
  return m ? emit(Normalize{op.epsilon, /*centre=*/true}, {m[kX]}) : Wire();
}

}  // namespace

Rules recognising_rules() {
  return {swish(),
          hard_swish(),
          hard_sigmoid(),
          gelu(),
          gelu_tanh(),
          normalize(),
          rule("centre-normalize", centre_normalize)};
}

}  // namespace runnel

#include <cmath>
#include <numbers>

#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "rewrite/outcome.h"

namespace runnel::test {
namespace {

using enum UnaryKind;

Wire input(Example& e) { return e.input({8, 8}, 4); }
Wire relu6(Wire x, double shift = 3, double top = 6) { return unary(kClamp, x + shift, 0, top); }
Wire mean(Wire x, int axis = -1) { return reduce(ReduceKind::kMean, x, {axis}); }
Wire deviation(Wire x, int axis = -1) { return unary(kSqrt, mean(x * x, axis) + 0.01); }

/// Twice the normal distribution function, if the divisor is the root of 2.
Wire erf_gate(Wire x, double divisor = std::numbers::sqrt2) { return unary(kErf, x / divisor) + 1; }

Wire tanh_gate(Wire x, double cubic = 0.044715) {
  return unary(kTanh, (x + binary(BinaryKind::kPower, x, scalar_like(x, 3)) * cubic) * 0.7978845608) + 1;
}

TEST(Recognise, FindsSwishes) {
  expect_outcomes({
      {"swish",
       [](Example& e) {
         const Wire x = input(e);
         return unary(kSigmoid, x) * x;
       },
       "swish"},
      {"with a slope",
       [](Example& e) {
         const Wire x = input(e);
         return x * unary(kSigmoid, x * 1.702);
       },
       "swish"},
      {"gate of another value",
       [](Example& e) {
         const Wire x = input(e);
         return x * unary(kSigmoid, input(e));
       },
       "sigmoid multiply"},
      {"hard sigmoid",
       [](Example& e) {
         const Wire x = input(e);
         return relu6(x) / 6;
       },
       "hard_sigmoid"},
      {"another shift",
       [](Example& e) {
         const Wire x = input(e);
         return relu6(x, 2) / 6;
       },
       "add clamp divide"},
      {"another top",
       [](Example& e) {
         const Wire x = input(e);
         return relu6(x, 3, 5) / 6;
       },
       "add clamp divide"},
      {"hard swish",
       [](Example& e) {
         const Wire x = input(e);
         return x * relu6(x) / 6;
       },
       "hard_swish"},
      {"scaled first",
       [](Example& e) {
         const Wire x = input(e);
         return x * (1.0 / 6) * relu6(x);
       },
       "hard_swish"},
      {"gate with its own line",
       [](Example& e) {
         const Wire x = input(e);
         return x * unary(kHardSigmoid, x, 0.2, 0.4);
       },
       "hard_swish"},
  });
}

TEST(Recognise, FindsGelus) {
  expect_outcomes({
      {"half first",
       [](Example& e) {
         const Wire x = input(e);
         return x * 0.5 * erf_gate(x);
       },
       "gelu"},
      {"half last",
       [](Example& e) {
         const Wire x = input(e);
         return erf_gate(x) * x * 0.5;
       },
       "gelu"},
      {"another divisor",
       [](Example& e) {
         const Wire x = input(e);
         return erf_gate(x, 1.41) * x * 0.5;
       },
       "divide erf add multiply multiply"},
      {"by tanh",
       [](Example& e) {
         const Wire x = input(e);
         return x * 0.5 * tanh_gate(x);
       },
       "gelu_tanh"},
      {"factored",
       [](Example& e) {
         const Wire x = input(e);
         return x * 0.5 * (unary(kTanh, x * 0.7978845608 * (x * 0.044715 * x + 1)) + 1);
       },
       "gelu_tanh"},
      {"another cubic",
       [](Example& e) {
         const Wire x = input(e);
         return tanh_gate(x, 0.045) * x * 0.5;
       },
       "multiply multiply multiply add multiply tanh add multiply multiply"},
  });
}

TEST(Recognise, FindsNorms) {
  expect_outcomes({
      {"rms",
       [](Example& e) {
         const Wire x = input(e);
         return x / deviation(x);
       },
       "Normalize"},
      {"by a reciprocal",
       [](Example& e) {
         const Wire x = input(e);
         return x * (scalar_like(x, 1) / deviation(x));
       },
       "Normalize"},
      {"layer",
       [](Example& e) {
         const Wire x = input(e);
         return (x - mean(x)) / deviation(x - mean(x));
       },
       "Normalize"},
      {"centred on another axis",
       [](Example& e) {
         const Wire x = input(e);
         return (x - mean(x, 0)) / deviation(x - mean(x, 0));
       },
       "Reduce subtract Normalize"},
      {"along another axis",
       [](Example& e) {
         const Wire x = input(e);
         return x / deviation(x, 0);
       },
       "multiply Reduce add sqrt divide"},
      {"of another value",
       [](Example& e) {
         const Wire x = input(e);
         return x / deviation(input(e));
       },
       "multiply Reduce add sqrt divide"},
  });
}

}  // namespace
}  // namespace runnel::test

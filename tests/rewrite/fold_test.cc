#include <cmath>

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "rewrite/outcome.h"
#include "rewrite/rules.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

Wire image(Example& e) { return e.input({1, 4, 4, 4}); }
Wire conv(Example& e, Wire x, const Window& window = square_window(3)) {
  return emit(Conv{window}, {x, e.weights({4, 3, 3, 4})});
}
Wire conv(Example& e) { return conv(e, image(e)); }
Wire linear(Example& e) { return matmul(e.input({6, 5}), e.weights({5, 6})); }

Wire pad(Wire x, const Dims& amounts = {0, 1, 2, 0, 0, 1, 0, 0}, double value = 0,
         Pad::Mode mode = Pad::Mode::kConstant) {
  return emit(Pad{mode}, {x, x.graph().sizes(amounts), scalar_like(x, value)});
}

Tensor run_optimized(Example& e, Wire output) {
  e.graph->set_outputs({output});
  return Runner(optimize(e.graph, /*widen_halves=*/true)).run(e.inputs)[0];
}

TEST(FoldIntoProduct, TakesConstantsForEachChannel) {
  expect_outcomes({
      {"batch norm",
       [](Example& e) { return ((conv(e) + e.weights({4})) - e.weights({4})) * e.weights({1, 4}) + e.weights({4}); },
       "Conv add"},
      {"scale of a matrix product", [](Example& e) { return e.weights({6}) * linear(e) / 3; }, "MatMul"},
      {"flattened rows", [](Example& e) { return reshape(linear(e) + e.weights({6}), {2, 3, 6}) * 2; },
       "Reshape MatMul add"},
  });
}

TEST(FoldIntoProduct, LeavesOtherArithmetic) {
  expect_outcomes({
      {"scale for each row", [](Example& e) { return linear(e) * e.weights({6, 1}); }, "MatMul multiply"},
      {"computed scale", [](Example& e) { return conv(e) * e.input({4}); }, "Conv multiply"},
      {"subtracted from a constant", [](Example& e) { return e.weights({6}) - linear(e); }, "MatMul subtract"},
      {"division by zero", [](Example& e) { return linear(e) / 0; }, "MatMul divide"},
      {"infinite scale", [](Example& e) { return linear(e) * HUGE_VAL; }, "MatMul multiply"},
      {"infinity among many scales",
       [](Example& e) { return matmul(e.input({6, 5}), e.weights({5, 300})) * (e.weights({300}) / 0); },
       "MatMul multiply"},
      {"computed weights", [](Example& e) { return matmul(e.input({6, 5}), e.input({5, 6})) * 2; }, "MatMul multiply"},
      {"integers",
       [](Example& e) { return matmul(e.input({6, 5}, 9, DType::kInt32), e.weights({5, 6}, 9, DType::kInt32)) / 2; },
       "MatMul divide"},
      {"product used again",
       [](Example& e) {
         const Wire y = linear(e);
         return y * 2 + y;
       },
       "MatMul multiply add"},
      {"reshape that cuts the columns", [](Example& e) { return reshape(linear(e), {6, 2, 3}); }, "MatMul Reshape"},
  });
}

TEST(FoldPad, TakesOnlyZerosAroundAConvolution) {
  expect_outcomes({
      {"zeros", [](Example& e) { return conv(e, pad(image(e))); }, "Conv"},
      {"wider than the window", [](Example& e) { return conv(e, pad(image(e), {0, 5, 0, 0, 0, 0, 0, 0})); }, "Conv"},
      {"ones", [](Example& e) { return conv(e, pad(image(e), {0, 1, 0, 0, 0, 0, 0, 0}, 1)); }, "Pad Conv"},
      {"edges", [](Example& e) { return conv(e, pad(image(e), {0, 1, 0, 0, 0, 0, 0, 0}, 0, Pad::Mode::kEdge)); },
       "Pad Conv"},
      {"crop", [](Example& e) { return conv(e, pad(image(e), {0, -1, 0, 0, 0, 0, 0, 0})); }, "Pad Conv"},
      {"channels", [](Example& e) { return conv(e, pad(e.input({1, 4, 4, 3}), {0, 0, 0, 1, 0, 0, 0, 0})); },
       "Pad Conv"},
      {"same padding",
       [](Example& e) {
         return conv(e, pad(image(e)), Window(2, {.size = 3, .padding = WindowAxis::Padding::kSameUpper}));
       },
       "Pad Conv"},
      {"free sizes",
       [](Example& e) {
         return conv(e, pad(e.free_input({1, 4, 4, 4}), {0, 1, 1, 0, 0, 1, 1, 0}), Window(2, {.size = 3}));
       },
       "Conv"},
      {"nothing but padding", [](Example& e) { return conv(e, pad(e.free_input({1, 0, 4, 4}))); }, "Conv"},
  });
}

TEST(Optimize, TakesAnIdleTransposeForWhatItIs) {
  Example e;
  const Wire a = emit(Transpose{{0, 1}}, {e.feed(Tensor::of<float>({1, 2, 3, 4}, {2, 2}))});
  const Wire product = matmul(a, e.graph->constant(Tensor::of<float>({1, 0, 1, 1}, {2, 2})));
  EXPECT_TRUE(is_same(run_optimized(e, product + e.graph->constant(Tensor::of<float>({10, 20}, {2}))),
                      Tensor::of<float>({13, 22, 17, 24}, {2, 2})));

  Example taller;
  const Wire b = emit(Transpose{{0, 1}}, {taller.feed(Tensor::of<float>({1, 2, 3, 4, 5, 6}, {3, 2}))});
  EXPECT_TRUE(is_same(run_optimized(taller, matmul(b, taller.graph->constant(Tensor::of<float>({1, 0, 1, 1}, {2, 2})))),
                      Tensor::of<float>({3, 2, 7, 4, 11, 6}, {3, 2})));
}

TEST(Optimize, KeepsZerosAroundAMaximumPool) {
  Example e;
  const Wire padded = pad(e.feed(Tensor::of<float>({-1, -2, -3, -4}, {1, 2, 2, 1})), {0, 1, 1, 0, 0, 1, 1, 0});
  const Wire y = emit(Pool{PoolKind::kMax, Window(2, {.size = 2, .stride = 2})}, {padded});
  EXPECT_TRUE(is_same(run_optimized(e, y), Tensor::zeros(DType::kFloat32, {1, 2, 2, 1})));
}

}  // namespace
}  // namespace runnel::test

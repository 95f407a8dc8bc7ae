#include "ops/matmul.h"

#include <gmock/gmock.h>

#include "cpu/agreement.h"
#include "ops/elementwise.h"
#include "ops/recurrent.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;

constexpr Tolerance kSums{.relative = 1e-5, .absolute = 1e-6};

/// An operand of that shape, whose elements may lie in another order.
Wire operand(Example& e, const Shape& shape, bool is_constant = false) {
  const Axes order = e.random.chance(0.5) ? e.random.permutation(shape.rank()) : identity_order(shape.rank());
  const Shape stored = shape_of(permuted(dims_of(shape), inverse_order(order)));
  return transpose(is_constant ? e.weights(stored) : e.input(stored), order);
}

TEST(CpuMatMul, MultipliesByWeights) {
  const auto build = [](Example& e) {
    const Shape sizes = e.random.shape(3, 400);
    const Shape rows = e.random.pick({Shape{sizes[0], sizes[1]}, Shape{2, sizes[0], sizes[1]}, Shape{sizes[1]}});
    Wire y = matmul(operand(e, rows), operand(e, {sizes[1], sizes[2]}, /*is_constant=*/true));
    if (e.random.chance(0.5)) y = y + e.weights({sizes[2]});
    if (e.random.chance(0.3)) y = y + e.input(shape_of(y.shape()));
    return e.random.chance(0.3) ? unary(UnaryKind::kGelu, y) : y;
  };
  expect_agreement_on_seeds(120, build, kSums);
}

TEST(CpuMatMul, MultipliesComputedMatrices) {
  const auto build = [](Example& e) {
    const Shape sizes = e.random.shape(3, 400);
    const Wire a = operand(e, {sizes[0], sizes[1]}, /*is_constant=*/e.random.chance(0.2));
    return matmul(a, operand(e, {sizes[1], sizes[2]}));
  };
  expect_agreement_on_seeds(80, build, kSums);
}

TEST(CpuMatMul, BroadcastsBatches) {
  const auto build = [](Example& e) {
    const Shape sizes = e.random.shape(3, 70);
    const Wire a = operand(e, {e.random.pick({1, 2}), e.random.pick({1, 3}), sizes[0], sizes[1]});
    return matmul(a, operand(e, {e.random.pick({1, 3}), sizes[1], sizes[2]}, /*is_constant=*/e.random.chance(0.3)));
  };
  expect_agreement_on_seeds(60, build, kSums);
}

TEST(CpuMatMul, HandlesLargeAndEmptyMatrices) {
  const std::array<int64_t, 3> cases[] = {{257, 383, 259}, {13, 769, 130}, {50, 3073, 67}, {1, 2049, 515},
                                          {1500, 17, 33},  {0, 5, 7},      {5, 0, 7},      {5, 7, 0}};
  for (const auto& [rows, depth, columns] : cases) {
    Example e;
    const Wire x = e.input({rows, depth});
    expect_agreement(
        e, {matmul(x, e.weights({depth, columns})) + e.weights({columns}), matmul(x, e.input({depth, columns}))});
  }
}

TEST(CpuMatMul, RunsAFeedForwardBlock) {
  Example e;
  const Wire x = e.input({2, 65, 96});
  const Wire inner = unary(UnaryKind::kGelu, matmul(x, e.weights({96, 800}, 0.2)) + e.weights({800}));
  expect_agreement(e, {matmul(inner, e.weights({800, 96}, 0.1)) + e.weights({96}) + x});
}

/// The inputs that all recurrent layers take.
Wires recurrent_inputs(Example& e, int64_t gates) {
  const bool passes_the_cache = e.random.chance(0.2);
  const int64_t batch = e.random.size(passes_the_cache ? 2 : 20);
  const int64_t hidden = e.random.size(140) + (passes_the_cache ? 300 : 0);
  return {e.input({e.random.size(12), batch, gates * hidden}, 2),
          e.weights({gates * hidden, hidden}, 1 / std::sqrt(hidden)), e.input({batch, hidden}), Wire()};
}

TEST(CpuRecurrence, RunsLstm) {
  for (int seed = 0; seed < 25; ++seed) {
    Example e(seed);
    Lstm op;
    op.reverse = e.random.chance(0.5);
    Wires inputs = recurrent_inputs(e, 4);
    inputs.push_back(e.input(shape_of(inputs[Lstm::kHidden].shape())));
    EXPECT_THAT(expect_agreement(e, e.graph->add(op, inputs), {.absolute = 1e-7}), HasSubstr("lstm"));
  }
}

TEST(CpuRecurrence, RunsGruWithTheResetOnEitherSide) {
  for (int seed = 0; seed < 25; ++seed) {
    Example e(seed);
    Gru op;
    op.reverse = e.random.chance(0.5);
    Wires inputs = recurrent_inputs(e, 3);
    if (e.random.chance(0.5)) inputs.push_back(e.weights({inputs[Gru::kHidden].dim(1).value()}));
    EXPECT_THAT(expect_agreement(e, e.graph->add(op, inputs), {.absolute = 1e-7}), HasSubstr("gru"));
  }
}

}  // namespace
}  // namespace runnel::test

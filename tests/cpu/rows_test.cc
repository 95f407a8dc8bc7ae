// Softmax, norms and reductions.
#include <gmock/gmock.h>

#include <cmath>

#include "cpu/agreement.h"
#include "ops/elementwise.h"
#include "ops/normalize.h"
#include "ops/reduce.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;
using enum ReduceKind;

Shape random_shape(Example& e) {
  const int rank = 1 + e.random.index(4);
  return e.random.shape(rank, std::array{5000, 400, 60, 20}[rank - 1]);
}

/// Rows that hold an infinity or a NaN at the start or the end, or nothing else, between ordinary rows.
Wire rows_with_special_values(Example& e, int64_t columns) {
  const Tensor x = e.random.tensor({18, columns});
  float* row = x.data<float>();
  for (const float special : {HUGE_VALF, -HUGE_VALF, NAN}) {
    for (const Range filled : {Range{0, 1}, Range{columns - 1, columns}, Range{0, columns}}) {
      std::fill(row + filled.begin, row + filled.end, special);
      row += 2 * columns;
    }
  }
  return e.feed(x);
}

TEST(CpuSoftmax, WorksAlongAnyAxis) {
  const auto build = [](Example& e) {
    const Wire x = e.input(random_shape(e), e.random.pick({1, 10, 1000}));
    return softmax(x, e.random.index(x.rank()), /*logarithm=*/e.random.chance(0.4));
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build, {.absolute = 1e-7}), HasSubstr("softmax"));
}

TEST(CpuNorm, TakesScalesAndBiases) {
  const auto build = [](Example& e) {
    const Shape shape = random_shape(e);
    Wire y = e.input(shape);
    if (e.random.chance(0.5)) y = y + e.input(shape);
    y = emit(Normalize{.epsilon = 1e-3, .centre = e.random.chance(0.7)}, {y});
    if (e.random.chance(0.6)) y = y * e.weights({shape.back()});
    return e.random.chance(0.6) ? e.input({shape.back()}) + y : y;
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build), HasSubstr("norm"));
}

TEST(CpuNorm, KeepsASmallVarianceBesideALargeMean) {
  Example e;
  Tensor x = e.random.tensor({5, 771});
  for (float& value : x.mutable_values<float>()) value += 300;
  expect_agreement(e, {emit(Normalize{.epsilon = 1e-12}, {e.feed(x)})}, kFullPrecision);
}

TEST(CpuReduce, WorksAlongAnyAxes) {
  const auto build = [](Example& e) {
    const Wire x = e.input(random_shape(e)) + e.random.pick({-1.5, 1.5});  // Of one sign, so that no sum cancels.
    Axes axes = e.random.permutation(x.rank());
    axes.resize(1 + e.random.index(axes.size()));
    return reduce(e.random.pick({kSum, kMean, kMin, kMax}), x, axes);
  };
  expect_agreement_on_seeds(120, build);
}

TEST(CpuReduce, SumsMillionsOfPositiveNumbers) {
  Example e;
  Tensor x = Tensor::empty(DType::kFloat32, {1 << 20, 2});
  std::fill_n(x.data<float>(), x.size(), 0.1F);
  const Wire input = e.feed(x);
  expect_agreement(e, {reduce(kSum, input, {0}), reduce(kMean, input, {0, 1})}, kFullPrecision);
}

TEST(CpuRows, TreatInfinityAndNanAsTheReferenceDoes) {
  for (const int64_t columns : {2, 16, 37}) {
    Example e;
    const Wire x = rows_with_special_values(e, columns);
    Wires outputs = {softmax(x, 1), softmax(x, 1, /*logarithm=*/true), emit(Normalize{1e-3}, {x}),
                     emit(Normalize{1e-3, /*centre=*/false}, {x})};
    for (const ReduceKind kind : {kSum, kMean, kMin, kMax}) {
      outputs.insert(outputs.end(), {reduce(kind, x, {0}), reduce(kind, x, {1})});
    }
    expect_agreement(e, outputs);
  }
}

}  // namespace
}  // namespace runnel::test

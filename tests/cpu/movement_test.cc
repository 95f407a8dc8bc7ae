#include "ops/movement.h"

#include <gmock/gmock.h>

#include "cpu/agreement.h"
#include "ops/resize.h"

namespace runnel::test {
namespace {

/// Of any element width.
Wire random_input(Example& e) {
  using enum DType;
  const int rank = 1 + e.random.index(5);
  const Shape shape = e.random.shape(rank, std::array{20000, 400, 60, 20, 9}[rank - 1]);
  return e.input(shape, 120, e.random.pick({kInt8, kFloat16, kFloat32, kFloat32, kInt32, kInt64}));
}

Wire random_view(Example& e, Wire x) {
  if (e.random.chance(0.6)) x = transpose(x, e.random.permutation(x.rank()));
  if (e.random.chance(0.5)) return x;
  const int axis = e.random.index(x.rank());
  const int64_t size = x.dim(axis).value();
  const int64_t step = e.random.pick({1, 1, 2, 3, -1, -2});
  return slice(x, axis, e.random.integer(0, size - 1), step > 0 ? size : -size - 1, step);
}

TEST(CpuCopies, TransposeAndSliceEachWidth) {
  const auto build = [](Example& e) { return random_view(e, random_view(e, random_input(e))); };
  EXPECT_THAT(expect_agreement_on_seeds(150, build, kExact), testing::HasSubstr("transpose"));
}

TEST(CpuCopies, MoveBetweenPlanesAndPixels) {
  for (const DType dtype : {DType::kUint8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    for (const int64_t channels : {2, 3, 4, 21}) {
      Example e;
      const Wire pixels = e.input({139, channels}, 120, dtype);
      const Wire planes = e.input({channels, 139}, 120, dtype);
      expect_agreement(e, {transpose(pixels, {1, 0}), transpose(planes, {1, 0}), slice(planes, 1, 0, 139, 2)}, kExact);
    }
  }
}

TEST(CpuCopies, ReshapeAViewStraightIntoTheOutput) {
  Example e;
  const Wire y = reshape(transpose(e.input({40, 30}), {1, 0}), {1200});
  const std::string kernels = expect_agreement(e, {y}, kExact);
  EXPECT_THAT(kernels, testing::Not(testing::HasSubstr("copy")));
}

TEST(CpuCopies, BroadcastEachWidth) {
  const auto build = [](Example& e) {
    const Wire x = random_view(e, random_input(e));
    const int axis = e.random.index(x.rank() + 1);
    Dims shape = x.shape();
    shape.insert(shape.begin() + axis, e.random.size(9));
    return broadcast_to(unsqueeze(x, {axis}), shape);
  };
  expect_agreement_on_seeds(40, build, kExact);
}

TEST(CpuCopies, ConcatenateEachWidth) {
  const auto build = [](Example& e) {
    const Wire x = random_view(e, random_input(e));
    const int axis = e.random.index(x.rank());
    Shape shape = shape_of(x.shape());
    shape[axis] = e.random.integer(0, 5);
    return concat({x, e.input(shape, 120, x.dtype()), x, e.weights(shape, 120, x.dtype())}, axis);
  };
  expect_agreement_on_seeds(50, build, kExact);
}

TEST(CpuCopies, PadEachWidth) {
  using enum Pad::Mode;
  const auto build = [](Example& e) {
    const Wire x = random_view(e, random_input(e));
    Dims amounts;
    for (int i = 0; i < 2 * x.rank(); ++i) {
      amounts.emplace_back(e.random.integer(x.dim(i % x.rank()).value() > 2 ? -1 : 0, 2));
    }
    return emit(Pad{e.random.pick({kConstant, kConstant, kEdge, kReflect, kSymmetric, kWrap})},
                {x, e.graph->sizes(amounts), e.graph->scalar(x.dtype(), 7)});
  };
  expect_agreement_on_seeds(50, build, kExact);
}

TEST(CpuResize, ResamplesAnyAxesInEachMode) {
  using enum Resize::Mode;
  const auto build = [](Example& e) {
    const Resize op{.axes = e.random.pick<Axes>({{1, 2}, {1, 2}, {2, 3}, {2, 1}, {1}, {3}, {1, 3}}),
                    .mode = e.random.pick({kNearest, kLinear, kCubic}),
                    .mapping = static_cast<Resize::Mapping>(e.random.index(6)),
                    .rounding = static_cast<Resize::Rounding>(e.random.index(4)),
                    .exclude_outside = e.random.chance(0.3),
                    .antialias = e.random.chance(0.2)};
    const Wire x = e.input({e.random.size(2), e.random.size(30), e.random.size(30), e.random.size(40)});
    Dims sizes;
    for (const int axis : op.axes) sizes.push_back(e.random.chance(0.4) ? x.dim(axis) * 2 : e.random.size(50));
    return emit(op, {x, e.graph->sizes(sizes)});
  };
  EXPECT_THAT(expect_agreement_on_seeds(100, build), testing::HasSubstr("resize"));
}

}  // namespace
}  // namespace runnel::test

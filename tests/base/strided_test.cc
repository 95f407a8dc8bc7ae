#include "base/strided.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "support/random.h"

namespace runnel::test {
namespace {

/// Where each element lies, in row-major order.
std::vector<int64_t> offsets(const Layout& layout) {
  std::vector<int64_t> all;
  for_each_position(layout.shape,
                    [&](const Shape& at) { all.push_back(layout.offset + offset_of(at, layout.strides)); });
  return all;
}

Layout random_layout(Random& random) {
  Layout layout = Layout::dense(random.shape(1 + random.index(4), 6));
  if (random.chance(0.4)) layout = layout.permuted(random.permutation(layout.shape.rank()));
  if (random.chance(0.5)) {
    const int axis = random.index(layout.shape.size());
    const int64_t size = layout.shape[axis];
    const int64_t step = random.pick({1, 2, -1});
    layout = layout.sliced(axis, step > 0 ? 0 : size - 1, ceil_div(size, int64_t{2}), step);
  }
  Shape wider = layout.shape;
  if (random.chance(0.2)) std::ranges::replace(wider, 1, 2);
  return layout.broadcast(wider);
}

Shape random_factors(Random& random, int64_t count) {
  Shape shape;
  for (int left = random.index(4); left > 0; --left) {
    shape.push_back(std::gcd(count, random.integer(1, 12)));
    count /= shape.back();
  }
  shape.push_back(count);
  return shape;
}

/// The only strides that could put `shape` on those offsets.
Layout layout_through(const Shape& shape, const std::vector<int64_t>& wanted) {
  Layout layout{shape, dense_strides(shape), wanted[0]};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) layout.strides[axis] = wanted[layout.strides[axis]] - wanted[0];
  }
  return layout;
}

TEST(Layout, ReshapesExactlyWhereStridesCan) {
  Random random(1);
  for (int round = 0; round < 3000 && !HasFailure(); ++round) {
    const Layout layout = random_layout(random);
    const Shape to = random_factors(random, layout.shape.count());
    SCOPED_TRACE(fmt::format("{} by {} to {}", layout.shape, layout.strides, to));
    const std::vector<int64_t> wanted = offsets(layout);
    const std::optional<Layout> reshaped = layout.reshaped(to);
    EXPECT_EQ(reshaped.has_value(), offsets(layout_through(to, wanted)) == wanted);
    EXPECT_TRUE(!reshaped || offsets(*reshaped) == wanted);
  }
}

TEST(Layout, FindsDenseElementsAndEvenRows) {
  Random random(2);
  for (int round = 0; round < 3000 && !HasFailure(); ++round) {
    const Layout layout = random_layout(random);
    SCOPED_TRACE(fmt::format("{} by {}", layout.shape, layout.strides));
    const std::vector<int64_t> wanted = offsets(layout);
    EXPECT_EQ(layout.is_dense(), offsets({{std::ssize(wanted)}, {1}, layout.offset}) == wanted);

    Layout rows = layout_through({std::ssize(wanted) / layout.shape.back(), layout.shape.back()}, wanted);
    rows.strides[1] = 1;
    EXPECT_EQ(layout.row_stride(), offsets(rows) == wanted ? std::optional(rows.strides[0]) : std::nullopt);
  }
}

TEST(Layout, MergesOnlyAxesThatEveryOperandCan) {
  Shape shape = {2, 1, 3, 4};
  std::array strides = {Strides{12, 7, 4, 1}, Strides{0, 0, 4, 1}};
  merge_axes(shape, strides);
  EXPECT_EQ(shape, (Shape{2, 12}));
  EXPECT_EQ(strides[0], (Strides{12, 1}));
  EXPECT_EQ(strides[1], (Strides{0, 1}));
}

TEST(CopyElements, FollowsAnyStrides) {
  std::vector<int16_t> numbers(6 * 6 * 6 * 6);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor memory = Tensor::of(numbers, {std::ssize(numbers)});
  Random random(3);
  for (int round = 0; round < 500; ++round) {
    const Layout layout = random_layout(random);
    const Tensor copy = view_of(memory, layout).clone();
    ASSERT_TRUE(std::ranges::equal(copy.values<int16_t>(), offsets(layout)));
  }
}

TEST(MayOverlap, LooksAtTheBytesThatViewsSpan) {
  const Tensor memory = Tensor::zeros(DType::kFloat32, {12});
  EXPECT_FALSE(may_overlap(memory.strided({6}), memory.strided({6}, {}, 6)));
  EXPECT_TRUE(may_overlap(memory.strided({7}), memory.strided({6}, {}, 6)));
  EXPECT_TRUE(may_overlap(memory.strided({6}), memory.strided({3}, {-3}, 11)));
  EXPECT_FALSE(may_overlap(memory, memory.strided({0}, {}, 3)));
}

}  // namespace
}  // namespace runnel::test

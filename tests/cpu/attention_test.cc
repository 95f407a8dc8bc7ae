#include "ops/attention.h"

#include <gmock/gmock.h>

#include "cpu/agreement.h"
#include "ops/elementwise.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Of one attention, in the order of the scores' axes.
struct Sizes {
  int64_t batch;
  int64_t heads;
  int64_t queries;
  int64_t keys;
};

Sizes random_sizes(Example& e) { return {e.random.size(3), e.random.size(9), e.random.size(100), e.random.size(400)}; }

/// Queries, keys and values, which may lie in any order and share heads or a batch.
Wires random_operands(Example& e, const Sizes& sizes, DType cache_type = DType::kFloat32) {
  const auto operand = [&](const Shape& shape, DType dtype) {
    const Axes order = e.random.pick({identity_order(4), Axes{0, 2, 1, 3}, e.random.permutation(4)});
    const Wire stored = e.input(shape_of(permuted(dims_of(shape), inverse_order(order))), 1, dtype);
    return cast(transpose(stored, order), DType::kFloat32);
  };
  int64_t key_heads = e.random.size(sizes.heads);
  while (sizes.heads % key_heads != 0) --key_heads;
  const int64_t key_batch = e.random.pick({sizes.batch, sizes.batch, int64_t{1}});
  const int64_t depth = e.random.size(80);
  return {operand({sizes.batch, sizes.queries, sizes.heads, depth}, DType::kFloat32),
          operand({key_batch, sizes.keys, key_heads, depth}, cache_type),
          operand({key_batch, sizes.keys, key_heads, e.random.size(150)}, cache_type)};
}

Attention random_attention(Example& e) {
  return {.scale = e.random.real(-1, 1), .zero_if_all_masked = e.random.chance(0.5)};
}

/// Some of its elements are minus infinity, and so may be all of a query's.
Wire random_mask(Example& e, const Sizes& sizes) {
  Shape shape = {sizes.batch, sizes.heads, sizes.queries, sizes.keys};
  for (int64_t& size : shape) size = e.random.pick({int64_t{1}, size});
  Tensor mask = e.random.tensor(shape, 3);
  const double hidden = e.random.pick({0.0, 0.3, 0.9});
  for (float& value : mask.mutable_values<float>()) {
    if (e.random.chance(hidden)) value = -HUGE_VALF;
  }
  return e.feed(mask);
}

/// Query `i` sees the keys up to `offset + i`.
Wire triangular_mask(Example& e, const Sizes& sizes, int64_t offset, float penalty) {
  Tensor mask = Tensor::zeros(DType::kFloat32, {1, 1, sizes.queries, sizes.keys});
  for (int64_t i = 0; i < mask.size(); ++i) {
    if (i % sizes.keys > offset + i / sizes.keys) mask.data<float>()[i] = penalty;
  }
  return e.feed(mask);
}

constexpr Tolerance kTolerance{.absolute = 1e-7};

TEST(CpuAttention, TakesMasksAndGroupedHeads) {
  const auto build = [](Example& e) {
    const Sizes sizes = random_sizes(e);
    Wires inputs = random_operands(e, sizes, e.random.pick({DType::kFloat32, DType::kFloat32, DType::kFloat16}));
    if (e.random.chance(0.7)) inputs.push_back(random_mask(e, sizes));
    return emit(random_attention(e), inputs);
  };
  EXPECT_THAT(expect_agreement_on_seeds(100, build, kTolerance),
              AllOf(HasSubstr("attention [direct]"), HasSubstr("attention [blocks]")));
}

TEST(CpuAttention, HidesKeysByOffsetsAndWindows) {
  const auto build = [](Example& e) {
    const Sizes sizes = random_sizes(e);
    Wires inputs = random_operands(e, sizes);
    inputs.push_back(e.random.chance(0.3) ? random_mask(e, sizes) : Wire());
    std::vector<int64_t> offsets(e.random.pick({int64_t{1}, sizes.batch}));
    for (int64_t& offset : offsets) {
      offset = e.random.pick({sizes.keys - sizes.queries, e.random.integer(-30, sizes.keys), INT64_MAX, INT64_MIN});
    }
    inputs.push_back(e.feed(Tensor::of(offsets, {std::ssize(offsets)})));
    Attention op = random_attention(e);
    if (e.random.chance(0.4)) op.window = e.random.integer(0, 200);
    return emit(op, inputs);
  };
  expect_agreement_on_seeds(120, build, kTolerance);
}

TEST(CpuAttention, TakesCausalMasksOfAnyPenalty) {
  const auto build = [](Example& e) {
    const Sizes sizes{1, 2, e.random.integer(9, 150), e.random.integer(100, 300)};
    Wires inputs = random_operands(e, sizes);
    const float penalty = e.random.pick({-HUGE_VALF, -3.4e38F, -65504.F, -10000.F, -20.F});
    inputs.push_back(triangular_mask(e, sizes, e.random.integer(penalty < -1e38 ? -30 : 0, 100), penalty));
    return emit(random_attention(e), inputs);
  };
  expect_agreement_on_seeds(30, build, kTolerance);
}

TEST(CpuAttention, SkipsNoMaskedKeyThatWouldShow) {
  constexpr Sizes kSizes{1, 1, 30, 200};
  const struct {
    float last_key;
    float last_value;
  } cases[] = {{1e5, 7}, {0, NAN}, {NAN, 0}};
  for (const auto& [last_key, last_value] : cases) {
    Example e;
    const auto ending_in = [&](float last) {
      Tensor tensor = e.random.tensor({1, kSizes.keys, 1, 1});
      tensor.mutable_values<float>().back() = last;
      return e.feed(tensor);
    };
    const Wire queries = e.feed(Tensor::of(std::vector<float>(kSizes.queries, 1), {1, kSizes.queries, 1, 1}));
    const Wires inputs = {queries, ending_in(last_key), ending_in(last_value), triangular_mask(e, kSizes, 0, -10000)};
    expect_agreement(e, {emit(Attention{}, inputs)}, kTolerance);
  }
}

}  // namespace
}  // namespace runnel::test

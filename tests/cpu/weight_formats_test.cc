#include <gmock/gmock.h>

#include <cmath>

#include "base/elements.h"
#include "cpu/agreement.h"
#include "cpu/device.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// [depth, columns], too large to stay in any cache as floats.
Shape large_matrix(Example& e) {
  const int64_t depth = 100 + e.random.size(1800);
  return {depth, 140'000 / depth + e.random.size(40)};
}

Wire rows_times(Example& e, Wire weights) {
  const Wire x = e.input({e.random.pick({1, 1, 2, 3, 7, 8, 19}), weights.dim(0).value()});
  return matmul(x, weights) * 0.5 + e.weights({weights.dim(1).value()});
}

TEST(NarrowWeights, HalvesStayNarrow) {
  const auto build = [](Example& e) {
    const Shape shape = large_matrix(e);
    const DType dtype = e.random.pick({DType::kFloat16, DType::kBfloat16});
    if (e.random.chance(0.5)) return rows_times(e, cast(e.weights(shape, 1, dtype), DType::kFloat32));
    return rows_times(e, transpose(cast(e.weights({shape[1], shape[0]}, 1, dtype), DType::kFloat32), {1, 0}));
  };
  const std::string kernels = expect_agreement_on_seeds(10, build);
  EXPECT_THAT(kernels, HasSubstr("[bfloat16 product]"));
  EXPECT_EQ(kernels.find("[float16 product]") != std::string::npos, has_vectors());
}

TEST(NarrowWeights, CodesInBlocksStayNarrow) {
  const auto build = [](Example& e) {
    const Shape shape = large_matrix(e);
    const DType dtype = e.random.pick({DType::kUint4, DType::kInt4, DType::kUint8, DType::kInt8});
    const auto codes = [&](const Shape& sizes) {
      const int64_t half = 1 << (bit_width(dtype) - 1);
      std::vector<int64_t> values(sizes.count());
      for (int64_t& value : values) {
        value = e.random.integer(-half, half - 1) + (family_of(dtype) == TypeFamily::kSigned ? 0 : half);
      }
      return e.graph->constant(tensor_of(dtype, sizes, values));
    };
    const int64_t block = e.random.pick<int64_t>({16, 32, 128, shape[0]});
    const int64_t blocks = ceil_div(shape[0], block);
    const Shape parameters = {blocks, 1, shape[1]};
    const Wire decoded = emit(Dequantize{}, {codes({blocks, block, shape[1]}), e.weights(parameters, 0.1),
                                             codes(e.random.pick({parameters, Shape{}}))});
    const Wire crop = e.graph->sizes({0, 0, shape[0] - blocks * block, 0});
    return rows_times(e, emit(Pad{}, {reshape(decoded, {-1, shape[1]}), crop, scalar_like(decoded, 0)}));
  };
  EXPECT_THAT(expect_agreement_on_seeds(16, build), AllOf(HasSubstr("[4-bit product]"), HasSubstr("[8-bit product]"),
                                                          Not(HasSubstr("[paired")), Not(HasSubstr("[product"))));
}

/// Runs `y` at fast precision on each instruction set, and checks each row against the reference.
std::string expect_fast_agreement(Example& e, Wire y, double tolerance) {
  e.graph->set_outputs({y});
  const Tensor expected = Runner(e.graph).run(e.inputs)[0];
  std::string kernels;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    Runner alone(cpu::make_device(isa, 1, Precision::kFast), e.graph);
    const Tensor actual = alone.run(e.inputs)[0];
    EXPECT_TRUE(is_close(actual, expected, {.relative = tolerance, .parts = Tolerance::Parts::kRows}))
        << to_string(isa);
    EXPECT_TRUE(is_same(Runner(cpu::make_device(isa, 3, Precision::kFast), e.graph, 3).run(e.inputs)[0], actual));
    kernels += join(alone.kernels());
  }
  return kernels;
}

bool has_int16_products() { return cpu::supported_isas().back() >= cpu::Isa::kAvx2; }

// Rounding to a norm of 46,300 leaves each operand of 768 elements off by 1.7e-4, and bfloat16 by 1.7e-3.
constexpr double kInt16Error = 4e-4;

TEST(FastPrecision, ProductsKeepElevenBitsAtAnyScale) {
  for (int seed = 0; seed < 12; ++seed) {
    Example e(seed);
    const Shape shape = {64 + e.random.size(2000), 64 + e.random.size(100)};
    const std::vector<float> scales = {1, 0, 1e-30F, 1e-12F, 1e12F, 1e30F, 3};
    const Wire x = e.input({7, shape[0]}) * e.feed(Tensor::of(scales, {7, 1}));
    const std::string kernels = expect_fast_agreement(e, matmul(x, e.weights(shape)), kInt16Error);
    EXPECT_EQ(kernels.find("int16 product") != std::string::npos, has_int16_products());
  }
}

TEST(FastPrecision, UnevenChannelsLeaveTheOthersTheirBits) {
  const struct {
    const char* name;
    float input;
    float weights;
  } cases[] = {
      {"outliers with small weights", 1e3F, 1e-3F},
      {"dead, with large weights", 0, 1e3F},
      {"huge, with no weights", 1e6F, 0},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    Example e;
    const auto in_two_channels = [&](float factor) {
      std::vector<float> factors(96, 1);
      factors[5] = factors[70] = factor;
      return Tensor::of(factors, {96});
    };
    const Wire x = e.input({1, 28, 28, 96}) * e.feed(in_two_channels(c.input));
    const auto weights = [&](const Shape& shape) {
      return e.weights(shape) * e.graph->constant(in_two_channels(c.weights));
    };
    const Wire y = emit(Conv{square_window(3)}, {x, weights({80, 3, 3, 96})});
    expect_fast_agreement(e, reshape(y, {1, -1}), 2 * kInt16Error);
    expect_fast_agreement(e, matmul(x, transpose(weights({200, 96}), {1, 0})), kInt16Error);
  }
}

TEST(FastPrecision, SumsOfLikeSignsDoNotOverflow) {
  Example e;
  const Wire ones = broadcast_to(e.graph->scalar(DType::kFloat32, 1), {1536, 64});
  expect_fast_agreement(e, matmul(e.feed(Tensor::of(std::vector<float>(1536, -3), {1, 1536})), ones), 1e-3);
}

TEST(FastPrecision, ARowThatIsNotFiniteStaysToItself) {
  Example e;
  const Wire x = e.input({3, 128}) * e.feed(Tensor::of(std::vector<float>{1, HUGE_VALF, 1}, {3, 1}));
  expect_fast_agreement(e, slice(matmul(x, e.weights({128, 64})), 0, 0, 3, 2), kInt16Error);
}

TEST(FastPrecision, LongAttentionStaysWellWithinBfloat16) {
  Example e;
  const Shape shape = {1, 150, 2, 40};
  const Wire y = emit(Attention{0.5}, {e.input(shape), e.input(shape), e.input(shape), e.input({1, 1, 1, 150})});
  expect_fast_agreement(e, reshape(y, {1, -1}), kInt16Error);
}

TEST(FastPrecision, WinogradTilesStayWellWithinBfloat16) {
  Example e;
  const Wire y = emit(Conv{square_window(3)}, {e.input({1, 28, 28, 96}), e.weights({80, 3, 3, 96})});
  const std::string kernels = expect_fast_agreement(e, reshape(y, {1, -1}), 2 * kInt16Error);
  EXPECT_EQ(kernels.find("int16 winograd") != std::string::npos, has_int16_products());
}

}  // namespace
}  // namespace runnel::test

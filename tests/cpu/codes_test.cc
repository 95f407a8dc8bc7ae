#include <gmock/gmock.h>

#include <cmath>

#include "base/elements.h"
#include "cpu/agreement.h"
#include "cpu/device.h"
#include "cpu/kernels/kernels.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr Tolerance kOneStep{.relative = 0, .absolute = 1, .parts = Tolerance::Parts::kElements};

DType any_byte(Example& e) { return e.random.pick({DType::kUint8, DType::kInt8}); }

/// Over the whole range of the type, with its two ends more likely than the rest.
Tensor random_codes(Example& e, DType dtype, const Shape& shape) {
  const int64_t count = int64_t{1} << bit_width(dtype);
  const int64_t lowest = family_of(dtype) == TypeFamily::kSigned ? -count / 2 : 0;
  std::vector<int64_t> codes(shape.count());
  for (int64_t& code : codes) {
    code = lowest + std::clamp<int64_t>(e.random.integer(-count / 8, count * 9 / 8), 0, count - 1);
  }
  return tensor_of(dtype, shape, codes);
}

Wire constant_codes(Example& e, DType dtype, const Shape& shape) {
  return e.graph->constant(random_codes(e, dtype, shape));
}

Wire scale_near(Example& e, double size, const Shape& shape = {}) {
  return unary(UnaryKind::kExp, e.weights(shape, 0.5)) * size;
}

/// An input of codes that stand for numbers of magnitude 1 or so.
Wire real_input(Example& e, const Shape& shape, DType dtype) {
  return emit(Dequantize{}, {e.feed(random_codes(e, dtype, shape)), scale_near(e, std::exp2(1 - bit_width(dtype))),
                             constant_codes(e, dtype, {})});
}

Wire quantized(Example& e, Wire x, DType dtype) {
  return emit(Quantize{}, {x, scale_near(e, std::exp2(2 - bit_width(dtype))), constant_codes(e, dtype, {})});
}

Wire dequantized(Wire codes) { return emit(Dequantize{}, {codes, codes.operand(1), codes.operand(2)}); }

/// Weights around the middle code. Without VNNI, their sizes decide how many products may be added up in 16 bits, so
/// they lie on both sides of each such limit, and are often all of one sign.
Tensor weight_codes(Example& e, DType dtype, const Shape& shape) {
  if (e.random.chance(0.4)) return random_codes(e, dtype, shape);
  const int64_t middle = dtype == DType::kUint8 ? 128 : 0;
  const int64_t size = e.random.pick({8, 16, 32, 64}) * e.random.pick({1, -1});
  const int64_t other_end = e.random.pick({size, size, -size});
  std::vector<int64_t> codes(shape.count());
  for (int64_t& code : codes) {
    code = middle + e.random.integer(std::min(size, other_end), std::max(size, other_end));
    if (e.random.chance(0.002)) code += e.random.pick({1, -1, 63, -63});
  }
  return tensor_of(dtype, shape, codes);
}

/// Zero, one for all, or one for each filter.
Wire weight_zero_points(Example& e, DType dtype, const Shape& for_each_filter) {
  if (e.random.chance(0.4)) return e.graph->scalar(dtype, dtype == DType::kUint8 ? 128 : 0);
  return constant_codes(e, dtype, e.random.pick({Shape{}, for_each_filter}));
}

struct ConvShapes {
  Conv op;
  Shape image;
  Shape filters;
  Shape for_each_filter;
};

ConvShapes random_conv(Example& e) {
  ConvShapes conv{{}, {e.random.pick({1, 1, 2})}, {0}, {0}};
  const int axes = e.random.pick({1, 2, 2, 2, 3});
  for (int axis = 0; axis < axes; ++axis) {
    const WindowAxis along = conv.op.window.emplace_back(e.random.window_axis(axes == 3 ? 3 : 5));
    conv.image.push_back(std::max<int64_t>(1, along.span() - along.pad_before - along.pad_after) - 1 +
                         e.random.size(std::array{150, 24, 5}[axes - 1]));
    conv.filters.push_back(along.size);
    conv.for_each_filter.push_back(1);
  }
  const bool is_depthwise = e.random.chance(0.4);
  conv.op.groups = is_depthwise ? e.random.size(150) : e.random.pick({1, 1, 1, 3});
  conv.filters.push_back(is_depthwise ? 1 : e.random.size(40));
  conv.for_each_filter.push_back(1);
  conv.image.push_back(conv.op.groups * conv.filters.back());
  conv.filters[0] = conv.for_each_filter[0] =
      conv.op.groups * (is_depthwise ? e.random.pick({1, 1, 2}) : e.random.size(70));
  return conv;
}

/// As files with QuantizeLinear and DequantizeLinear spell it.
Wire real_conv(Example& e, Wire x, const Conv& op, const Shape& filters) {
  Shape for_each_filter = filters;
  std::fill(for_each_filter.begin() + 1, for_each_filter.end(), 1);
  const DType dtype = any_byte(e);
  const double scale = 0.01 / std::sqrt(filters.slice(1, filters.rank()).count());
  const Wire weights = emit(Dequantize{}, {constant_codes(e, dtype, filters), scale_near(e, scale, for_each_filter),
                                           weight_zero_points(e, dtype, for_each_filter)});
  return emit(op, {x, weights}) + e.weights({filters[0]});
}

/// The sums as they are, as floats, or as codes.
Wire finished(Example& e, Wire sums, int64_t depth) {
  const Shape columns = {sums.dim(-1).value()};
  if (e.random.chance(0.5)) sums = sums + e.weights(columns, 5000, DType::kInt32);
  const Wire scales = scale_near(e, 0.01 / std::sqrt(depth), e.random.pick({Shape{}, columns}));
  switch (e.random.integer(0, 2)) {
    case 0: return sums;
    case 1: return cast(sums, DType::kFloat32) * scales;
    default: return emit(Requantize{}, {sums, scales, constant_codes(e, any_byte(e), {})});
  }
}

TEST(CpuCodes, ConvolutionsAreExact) {
  const auto build = [](Example& e) {
    const ConvShapes conv = random_conv(e);
    const DType inputs = any_byte(e);
    const DType weights = any_byte(e);
    Shape for_each_item = conv.for_each_filter;
    for_each_item[0] = conv.image[0];
    const Tensor zero_point = random_codes(e, inputs, e.random.pick({Shape{}, Shape{}, for_each_item}));
    const Wire x = emit(Centre{}, {e.feed(random_codes(e, inputs, conv.image)),
                                   e.random.chance(0.3) ? e.feed(zero_point) : e.graph->constant(zero_point)});
    const Wire filters = emit(Centre{}, {e.graph->constant(weight_codes(e, weights, conv.filters)),
                                         weight_zero_points(e, weights, conv.for_each_filter)});
    return finished(e, emit(conv.op, {x, filters}), conv.filters.count() / conv.filters[0]);
  };
  EXPECT_THAT(expect_agreement_on_seeds(150, build, kExact),
              AllOf(HasSubstr("[int8 runs]"), HasSubstr("[offset int8 patches]"), HasSubstr("[int8 depthwise]"),
                    Not(HasSubstr("Conv("))));
}

bool grades_codes() {
  return std::ranges::any_of(cpu::supported_isas(), [](cpu::Isa isa) { return cpu::kernels_for(isa).grades_codes; });
}

TEST(CpuCodes, WinogradTilesAreExact) {
  const auto build = [](Example& e) {
    Window window = square_window(3);
    for (WindowAxis& axis : window) axis.pad_before = e.random.pick({0, 1, 1, 3});
    const int64_t batch = e.random.size(3);
    const int64_t channels = e.random.pick({32, 48, 80, 128, 240});
    const Shape image = {batch, 3 + e.random.size(9), 3 + e.random.size(70), channels};
    const Shape shape = {e.random.integer(32, 140), 3, 3, channels};
    const DType dtype = any_byte(e);
    const Shape zero_points = e.random.pick({Shape{}, Shape{batch, 1, 1, 1}});
    const Wire x = emit(Centre{}, {e.feed(random_codes(e, dtype, image)), e.feed(random_codes(e, dtype, zero_points))});
    const Wire filters =
        emit(Centre{}, {constant_codes(e, dtype, shape), weight_zero_points(e, dtype, {shape[0], 1, 1, 1})});
    return finished(e, emit(Conv{window, 1}, {x, filters}), 9 * channels);
  };
  const std::string kernels = expect_agreement_on_seeds(20, build, kExact);
  for (const std::string tile : {"2x2", "2x4", "4x4"}) {
    EXPECT_EQ(kernels.find("int8 winograd " + tile) != std::string::npos, grades_codes()) << tile;
  }
}

/// On both sides of the most channels that each tile takes. The second image has the signs that a transform magnifies
/// most.
TEST(CpuCodes, TheLargestCodesOverflowNoWinogradTile) {
  const std::pair<int64_t, uint8_t> cases[] = {{112, 128}, {128, 128}, {448, 128}, {464, 128}, {1824, 128}, {1840, 128},
                                               {48, 255},  {224, 255}, {240, 255}, {912, 255}, {928, 255}};
  for (const auto& [channels, weight_zero_point] : cases) {
    Example e;
    const Tensor image = Tensor::empty(DType::kUint8, {2, 7, 7, channels});
    for (int64_t i = 0; i < image.size(); ++i) {
      const int64_t pixel = i / channels;
      image.data<uint8_t>()[i] = pixel < 49 || (pixel / 7 % 7 / 2 + pixel % 7 / 2) % 2 == 0 ? 255 : 0;
    }
    const Wire x = emit(Centre{}, {e.feed(image), e.graph->scalar(DType::kUint8, 0)});
    const Wire filters = emit(Centre{}, {e.graph->constant(Tensor::zeros(DType::kUint8, {32, 3, 3, channels})),
                                         e.graph->scalar(DType::kUint8, weight_zero_point)});
    expect_agreement(e, {emit(Conv{Window(2, {.size = 3}), 1}, {x, filters})}, kExact);
  }
}

TEST(CpuCodes, MatrixProductsAreExact) {
  const auto build = [](Example& e) {
    const int64_t rows = e.random.size(60);
    const Shape matrix = {e.random.size(1200), e.random.size(150)};
    const DType inputs = any_byte(e);
    const DType weights = any_byte(e);
    const Wire x = emit(Centre{}, {e.feed(random_codes(e, inputs, {2, rows, matrix[0]})),
                                   e.feed(random_codes(e, inputs, e.random.pick({Shape{}, Shape{rows, 1}})))});
    const Tensor codes = weight_codes(e, weights, matrix);
    const Wire right = emit(Centre{}, {e.random.chance(0.2) ? e.feed(codes) : e.graph->constant(codes),
                                       weight_zero_points(e, weights, {matrix[1]})});
    return finished(e, matmul(x, right), matrix[0]);
  };
  EXPECT_THAT(expect_agreement_on_seeds(80, build, kExact),
              AllOf(HasSubstr("[int8 product]"), HasSubstr("[offset int8 product]"), Not(HasSubstr("MatMul"))));
}

TEST(CpuCodes, TheLargestCodesSaturateNoSum) {
  const auto build = [](Example& e) {
    const Shape matrix = {e.random.size(400), e.random.size(40)};
    const Shape rows = {e.random.size(9), matrix[0]};
    const Tensor highest = tensor_of(DType::kUint8, rows, std::vector<int64_t>(rows.count(), 255));
    const Wire weights = e.graph->constant(weight_codes(e, DType::kInt8, matrix));
    return matmul(emit(Centre{}, {e.feed(highest), e.graph->scalar(DType::kUint8, 0)}),
                  emit(Centre{}, {weights, e.graph->scalar(DType::kInt8, 0)}));
  };
  EXPECT_THAT(expect_agreement_on_seeds(100, build, kExact), HasSubstr("[int8 product]"));
}

TEST(CpuCodes, OneRowThroughWholePanelsIsExact) {
  const auto build = [](Example& e) {
    const Shape matrix = {4 * e.random.size(90), 64 * e.random.size(4)};
    const Wire x =
        emit(Centre{}, {e.feed(random_codes(e, DType::kUint8, {1, matrix[0]})), constant_codes(e, DType::kUint8, {})});
    const Wire weights =
        emit(Centre{}, {e.graph->constant(weight_codes(e, DType::kInt8, matrix)), e.graph->scalar(DType::kInt8, 0)});
    Wire y = finished(e, matmul(x, weights), matrix[0]);
    if (y.dtype() != DType::kFloat32) return y;
    if (e.random.chance(0.5)) y = y + e.input({1, matrix[1]});
    return e.random.pick({y, unary(UnaryKind::kClamp, y, 0, 1), unary(UnaryKind::kFloor, y)});
  };
  expect_agreement_on_seeds(60, build, kExact);
}

TEST(CpuCodes, ProductsOfTwoStacksAreExact) {
  const auto build = [](Example& e) {
    const int64_t depth = e.random.pick({64, 257, 2000});
    const auto stack = [&](const Shape& shape) {
      const DType dtype = any_byte(e);
      return emit(Centre{}, {e.feed(random_codes(e, dtype, shape)), constant_codes(e, dtype, {})});
    };
    return finished(e, matmul(stack({3, e.random.size(20), depth}), stack({3, depth, e.random.size(40)})), depth);
  };
  EXPECT_THAT(expect_agreement_on_seeds(10, build, kExact), Not(HasSubstr("MatMul")));
}

TEST(CpuCodes, DequantizedConvolutionsRunInIntegers) {
  const auto build = [](Example& e) {
    const ConvShapes conv = random_conv(e);
    Wire y = real_conv(e, real_input(e, conv.image, any_byte(e)), conv.op, conv.filters);
    if (e.random.chance(0.5)) y = unary(UnaryKind::kClamp, y, 0, e.random.pick({0.7, HUGE_VAL}));
    return quantized(e, y, any_byte(e));
  };
  EXPECT_THAT(expect_agreement_on_seeds(40, build, kOneStep), Not(HasSubstr(" to ")));  // No step converts codes.
}

/// MobileNet's block, with a table for an activation.
Wire inverted_residual(Example& e, int64_t size) {
  const DType dtype = any_byte(e);
  const auto layer = [&](Wire x, int64_t taps, int64_t groups, int64_t filters) {
    const Shape shape = {filters, taps, taps, x.dim(-1).value() / groups};
    return dequantized(quantized(e, real_conv(e, x, {square_window(taps), groups}, shape), dtype));
  };
  const Wire x = real_input(e, {1, size, size, 24}, dtype);
  const Wire wide = dequantized(quantized(e, unary(UnaryKind::kSwish, layer(x, 1, 1, 144), 1), dtype));
  return quantized(e, unary(UnaryKind::kClamp, layer(layer(wide, 3, 144, 144), 1, 1, 24) + x, -1, 1), dtype);
}

TEST(CpuCodes, AWholeBlockIsOneStepWithTheSameResultsOnEveryInstructionSet) {
  for (const int64_t size : {5, 64}) {
    Example e(size);
    e.graph->set_outputs({inverted_residual(e, size)});
    const Tensor expected = Runner(e.graph).run(e.inputs)[0];
    const Tensor portable = Runner(cpu::make_device(cpu::Isa::kPortable, 1), e.graph).run(e.inputs)[0];
    // A sum on the edge between two codes may go either way, and later layers spread that. It is rare.
    EXPECT_TRUE(is_close(portable, expected, {.relative = 0, .absolute = 0.1}));
    for (const cpu::Isa isa : cpu::supported_isas()) {
      Runner runner(cpu::make_device(isa, 3), e.graph, 3);
      EXPECT_TRUE(is_same(runner.run(e.inputs)[0], portable)) << to_string(isa);
      EXPECT_THAT(runner.kernels(), testing::Contains(HasSubstr("int8 product, int8 depthwise, ")));
    }
  }
}

TEST(CpuCodes, ElementwiseStepsReadAndWriteCodesExactly) {
  const auto build = [](Example& e) {
    const DType dtype = e.random.pick({DType::kUint8, DType::kInt8, DType::kInt16, DType::kUint16});
    const Shape shape = {e.random.size(5), e.random.size(50), e.random.size(1500)};
    const Wire x = real_input(e, shape, dtype);
    const Wire other = real_input(e, e.random.pick({shape, Shape{shape[2]}, Shape{shape[1], 1}}), dtype);
    const Wire y = e.random.pick({x + other, x * other, binary(BinaryKind::kMax, x, other), concat({x, x + other}, 1)});
    return e.random.chance(0.8) ? quantized(e, y, dtype) : y;
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build, kExact),
              AllOf(HasSubstr("add (uint8, uint8 to uint8)"), Not(HasSubstr("uantize"))));
}

TEST(CpuCodes, ParametersMayVaryOrBeComputed) {
  const auto build = [](Example& e) {
    const DType dtype = any_byte(e);
    const Shape shape = {e.random.size(20), e.random.size(200)};
    const Shape parameters = e.random.pick({Shape{}, Shape{shape[1]}, Shape{shape[0], 1}});
    const Wire scales = unary(UnaryKind::kAbs, e.input(parameters, 0.02));
    const Wire codes = emit(Quantize{}, {e.input(shape), scales, e.feed(random_codes(e, dtype, parameters))});
    return e.random.chance(0.5) ? codes : dequantized(codes);
  };
  EXPECT_THAT(expect_agreement_on_seeds(20, build, kExact), Not(testing::ContainsRegex("Quantize|Dequantize")));
}

TEST(CpuCodes, QuantizingRoundsTiesToEvenAndSaturates) {
  const std::vector<float> values = {-HUGE_VALF, -1e20F, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1e20F, HUGE_VALF, NAN};
  for (const DType dtype : {DType::kUint8, DType::kInt8, DType::kInt16}) {
    Example e;
    const Wire x = e.feed(Tensor::of(values, {std::ssize(values)}));
    expect_agreement(e, {emit(Quantize{}, {x, scalar_like(x, 1), e.graph->scalar(dtype, 7)})}, kExact);
  }
}

TEST(CpuCodes, AFunctionOfOneTensorIsATable) {
  const auto build = [](Example& e) {
    const DType dtype = any_byte(e);
    const Wire x = real_input(e, {e.random.size(20), e.random.size(300)}, dtype);
    const Wire gate = unary(UnaryKind::kSigmoid, x * 3.0);
    const Wire rounded_gate = dequantized(quantized(e, gate, dtype));
    return quantized(e, e.random.pick({x, unary(UnaryKind::kTanh, x), x * gate, x * rounded_gate}), dtype);
  };
  EXPECT_THAT(expect_agreement_on_seeds(20, build, kExact), AllOf(HasSubstr("table"), Not(HasSubstr(" to "))));
}

TEST(CpuCodes, PoolingAndResizingStayInEightBits) {
  const auto build = [](Example& e) {
    const DType dtype = any_byte(e);
    const Wire x =
        real_input(e, {e.random.size(2), 5 + e.random.size(20), 5 + e.random.size(20), e.random.size(90)}, dtype);
    const Wire sizes = e.graph->sizes({e.random.size(50), e.random.size(50)});
    const Window unpadded(2, {.size = e.random.size(5), .stride = e.random.size(3)});
    return quantized(
        e,
        e.random.pick({
            emit(Pool{PoolKind::kMax, square_window(3, 2)}, {x}),
            emit(Pool{PoolKind::kMean, e.random.pick({unpadded, square_window(3)})}, {x}),
            reduce(ReduceKind::kMean, x, {1, 2}),
            emit(Resize{.axes = {1, 2}, .mode = e.random.pick({Resize::Mode::kNearest, Resize::Mode::kLinear})},
                 {x, sizes}),
        }),
        dtype);
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build, kOneStep), AllOf(HasSubstr("int8 pool"), HasSubstr("int8 depthwise"),
                                                                    HasSubstr("linear over 1, 2 (uint8 to uint8)")));
}

}  // namespace
}  // namespace runnel::test

// The steps for float64, integers and booleans.
#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"
#include "cpu/agreement.h"
#include "cpu/device.h"
#include "ops/cumulative.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/search.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;
using enum DType;
using enum UnaryKind;
using enum BinaryKind;

constexpr Tolerance kFlushed{.relative = 0, .absolute = FLT_MIN, .parts = Tolerance::Parts::kElements};
constexpr Tolerance kFloat64Sums{.relative = 1e-13, .absolute = 1e-13};
constexpr Tolerance kFourUnits{.relative = 4 * DBL_EPSILON, .absolute = DBL_MIN, .parts = Tolerance::Parts::kElements};

/// Both signs of the numbers around each power of two below 2^`bits`, wrapped to the type.
Tensor integer_edges(DType dtype, int bits = 64) {
  std::vector<uint64_t> values;
  for (int bit = 0; bit < std::min(bits, bit_width(dtype)); ++bit) {
    const uint64_t power = uint64_t{1} << bit;
    values.insert(values.end(), {power, 0 - power, power + 1, ~power, 2 * power - 1});
  }
  return tensor_of(dtype, {std::ssize(values)}, values);
}

/// Every order of magnitude, and the special values. No denormals: the device flushes them.
Tensor float_edges(DType dtype, double exponent_step) {
  std::vector<double> values = {NAN};
  const auto add = [&](double value) { values.insert(values.end(), {value, -value}); };
  for (const double special : {0.0, 0.5, 1.0, 1.5, 2.5, 255.9, 705.0, 711.0, 0x1p31, 0x1p52 - 0.5, 0x1p63, HUGE_VAL}) {
    add(special);
  }
  const double limit = dtype == kFloat64 ? 305 : 36;
  for (int i = 0; i * exponent_step <= 2 * limit; ++i) add(std::pow(10, i * exponent_step - limit));
  return tensor_of(dtype, {std::ssize(values)}, values);
}

Wire on_all_pairs(Example& e, BinaryKind kind, const Tensor& a, const Tensor& b) {
  return binary(kind, unsqueeze(e.feed(a), {1}), e.feed(b));
}

/// With its axes stored in any order.
Wire shuffled_input(Example& e, const Shape& shape, double bound, DType dtype) {
  const Axes order = e.random.chance(0.4) ? e.random.permutation(shape.rank()) : identity_order(shape.rank());
  return transpose(e.input(shape_of(permuted(dims_of(shape), inverse_order(order))), bound, dtype), order);
}

Shape random_shape(Example& e) {
  const int rank = 1 + e.random.index(3);
  return e.random.shape(rank, std::array{20000, 700, 70}[rank - 1]);
}

TEST(CpuTyped, IntegersWrapAsTheReferenceDoes) {
  for (const DType dtype : {kInt8, kUint8, kInt32, kInt64}) {
    Example e;
    const Tensor edges = integer_edges(dtype);
    Wires outputs;
    for (const BinaryKind kind :
         {kAdd, kSubtract, kMultiply, kMin, kMax, kEqual, kLess, kLessOrEqual, kAnd, kOr, kXor}) {
      outputs.push_back(on_all_pairs(e, kind, edges, edges));
    }
    for (const UnaryKind kind : {kAbs, kNegate, kNot}) outputs.push_back(unary(kind, e.feed(edges)));
    EXPECT_THAT(expect_agreement(e, outputs, kExact), HasSubstr("multiply on " + to_string(dtype)));
  }
}

TEST(CpuTyped, IntegersDivideExactlyAtAnySize) {
  for (const auto& [dtype, bits] : {std::pair{kInt32, 31}, {kInt32, 32}, {kInt64, 51}, {kInt64, 53}, {kInt64, 64}}) {
    Example e;
    Wires outputs;
    for (const BinaryKind kind : {kDivide, kFloorDivide, kModulo, kRemainder}) {
      outputs.push_back(on_all_pairs(e, kind, integer_edges(dtype, bits), integer_edges(dtype, bits)));
    }
    expect_agreement(e, outputs, kExact);
  }
}

TEST(CpuTyped, DividingAnIntegerByZeroIsAnError) {
  for (const BinaryKind kind : {kDivide, kFloorDivide, kModulo, kRemainder}) {
    std::vector<int64_t> divisors(50000, 3);
    divisors[41234] = 0;
    Example e;
    e.graph->set_outputs({binary(kind, e.input({50000}, 99, kInt32), e.feed(tensor_of(kInt32, {50000}, divisors)))});
    Runner runner(cpu::make_device(cpu::chosen_isa(), 2), e.graph, 2);
    EXPECT_THAT([&] { runner.run(e.inputs); }, testing::ThrowsMessage<Error>(HasSubstr("divided by zero")));
  }
}

TEST(CpuTyped, AnyByteButZeroIsTrue) {
  const Tensor flags = Tensor::empty(kBool, {100});
  for (int i = 0; i < flags.size(); ++i) flags.data<uint8_t>()[i] = i % 3 == 0 ? 0 : i;
  Example e;
  const Wire x = e.feed(flags);
  Wires outputs = {unary(kNot, x), select(x, e.input({100}, 99, kInt64), e.input({}, 99, kInt64)), cast(x, kFloat64),
                   reduce(ReduceKind::kMin, x, {0}), reduce(ReduceKind::kMax, x, {0})};
  for (const BinaryKind kind : {kAnd, kOr, kXor, kEqual, kMin, kMax}) {
    outputs.push_back(on_all_pairs(e, kind, flags, flags));
  }
  EXPECT_THAT(expect_agreement(e, outputs, kExact), HasSubstr("and on bool"));
}

TEST(CpuTyped, Float64HoldsOverTheWholeRange) {
  Example e;
  const Tensor edges = float_edges(kFloat64, 11);
  Wires outputs;
  for (const BinaryKind kind : {kAdd, kSubtract, kMultiply, kDivide, kMin, kMax, kEqual, kLess, kLessOrEqual}) {
    outputs.push_back(on_all_pairs(e, kind, edges, edges));
  }
  for (const Wire x : {e.feed(float_edges(kFloat64, 0.13)), e.input({40001}, 30, kFloat64)}) {
    for (const UnaryKind kind :
         {kAbs, kNegate, kClamp, kFloor, kCeil, kRound, kReciprocal, kSqrt, kExp, kLog, kSigmoid, kTanh}) {
      outputs.push_back(unary(kind, x, -0.25, 3));
    }
  }
  expect_agreement(e, outputs, kFourUnits);
}

TEST(CpuTyped, ComparesFloat32WithoutAProgram) {
  Example e;
  const Tensor edges = float_edges(kFloat32, 3);
  const Wire x = e.feed(edges);
  Wires outputs = {binary(kEqual, x, x)};
  for (const BinaryKind kind : {kEqual, kLess, kLessOrEqual}) outputs.push_back(on_all_pairs(e, kind, edges, edges));
  EXPECT_THAT(expect_agreement(e, outputs, kExact), testing::Not(HasSubstr("cast")));
}

TEST(CpuTyped, BroadcastsAnyLayout) {
  const auto build = [](Example& e) {
    const Shape shape = random_shape(e);
    const auto operand = [&](DType dtype) {
      Shape own = shape;
      for (int64_t& size : own) size = e.random.chance(0.25) ? 1 : size + 1;
      Wire x = shuffled_input(e, own, 100, dtype == kBool ? kInt8 : dtype);
      for (int axis = 0; axis < own.rank(); ++axis) x = slice(x, axis, 0, shape[axis]);
      return dtype == kBool ? binary(kLess, x, scalar_like(x, 0)) : x;
    };
    const DType dtype = e.random.pick({kUint8, kInt32, kInt64, kFloat64});
    const Wire a = operand(dtype);
    const Wire b = operand(dtype);
    return e.random.chance(0.3) ? select(operand(kBool), a, b) : binary(e.random.pick({kSubtract, kLess}), a, b);
  };
  expect_agreement_on_seeds(120, build, kExact);
}

TEST(CpuTyped, CastsBetweenAllCommonTypes) {
  constexpr std::array kTypes = {kBool, kInt8, kUint8, kInt16, kInt32, kInt64, kFloat32, kFloat64};
  for (const DType from : kTypes) {
    Example e;
    Wires outputs;
    for (const Wire x :
         {e.input({2500}, 70000, from), e.feed(is_float(from) ? float_edges(from, 3) : integer_edges(from))}) {
      for (const DType to : kTypes) outputs.push_back(cast(x, to));
    }
    expect_agreement(e, outputs, from == kFloat64 ? kFlushed : kExact);
  }
}

Wire random_reduction(Example& e, DType dtype, double bound) {
  const Wire x = e.input(e.random.chance(0.1) ? Shape{2, 301, 261} : random_shape(e), bound, dtype);
  Axes axes = e.random.permutation(x.rank());
  axes.resize(e.random.size(x.rank()));
  return reduce(e.random.pick({ReduceKind::kSum, ReduceKind::kMean, ReduceKind::kMin, ReduceKind::kMax}), x, axes);
}

TEST(CpuTyped, ReducesAlongAnyAxes) {
  expect_agreement_on_seeds(
      150, [](Example& e) { return random_reduction(e, e.random.pick({kInt8, kUint8, kInt32, kInt64}), 1e15); },
      kExact);
  expect_agreement_on_seeds(60, [](Example& e) { return random_reduction(e, kFloat64, 1); }, kFloat64Sums);
}

TEST(CpuTyped, ReductionsKeepNan) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    std::vector<double> values(size_t{259} * 261, 1);
    for (size_t i = 0; i < values.size(); i += 523) values[i] = i % 3 == 0 ? -HUGE_VAL : NAN;
    Example e;
    const Wire x = e.feed(tensor_of(dtype, {259, 261}, values));
    Wires outputs;
    for (const ReduceKind kind : {ReduceKind::kSum, ReduceKind::kMin, ReduceKind::kMax}) {
      outputs.insert(outputs.end(), {reduce(kind, x, {0}), reduce(kind, x, {1})});
    }
    expect_agreement(e, outputs, kExact);
  }
}

TEST(CpuTyped, KeepsRunningSums) {
  const auto build = [](Example& e) {
    const Wire x = e.input(random_shape(e), 1e9, e.random.pick({kInt32, kInt64, kFloat32, kFloat64}));
    return emit(Cumulative{.axis = e.random.index(x.rank())}, {x});
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build, kExact), HasSubstr("running sum"));
}

TEST(CpuTyped, FindsTheFirstExtreme) {
  const auto build = [](Example& e) {
    const DType dtype = e.random.pick({kInt8, kUint8, kInt32, kInt64, kFloat32, kFloat64});
    const Shape shape = e.random.chance(0.3) ? Shape{700, e.random.integer(2, 21)} : random_shape(e);
    Wire x = shuffled_input(e, shape, e.random.pick({3.0, 1e17}), dtype);
    if (is_float(dtype)) x = unary(kRound, x);  // For ties, and zeros of both signs.
    if (is_float(dtype) && e.random.chance(0.3))
      x = x / unary(kRound, e.input(shape, 3, dtype));  // Infinities and NaN.
    return arg_extreme(x, e.random.index(x.rank()), /*largest=*/e.random.chance(0.5));
  };
  EXPECT_THAT(expect_agreement_on_seeds(200, build, kExact), HasSubstr("arg max"));
}

TEST(CpuTyped, FindsExtremesAmongTinyNumbersAndInfinities) {
  for (const auto& [dtype, tiny] : {std::pair{kFloat32, 1e-42}, {kFloat64, 1e-320}}) {
    constexpr int64_t kLength = 300;
    const std::pair<double, double> rows[] = {{tiny, -tiny}, {HUGE_VAL, -HUGE_VAL}, {NAN, -1}, {-NAN, HUGE_VAL}};
    std::vector<double> values;
    for (const auto& [first, second] : rows) {
      values.resize(values.size() + kLength);
      values.end()[-170] = first;
      values.end()[-42] = second;
    }
    Example e;
    const Wire x = e.feed(tensor_of(dtype, {std::ssize(rows), kLength}, values));
    expect_agreement(e, {arg_extreme(x, 1, /*largest=*/true), arg_extreme(x, 1, /*largest=*/false)}, kExact);
  }
}

TEST(CpuTyped, MultipliesFloat64Matrices) {
  const auto build = [](Example& e) {
    const Shape sizes = e.random.chance(0.1) ? Shape{103, 517, 291} : e.random.shape(3, 300);
    const Wire a = shuffled_input(e, {e.random.pick({1, 2}), sizes[0], sizes[1]}, 1, kFloat64);
    return matmul(a, shuffled_input(e, {sizes[1], sizes[2]}, 1, kFloat64));
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build, kFloat64Sums),
              testing::AllOf(HasSubstr("float64 matmul"), HasSubstr("thin matmul")));
}

}  // namespace
}  // namespace runnel::test

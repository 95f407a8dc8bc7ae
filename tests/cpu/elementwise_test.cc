#include "ops/elementwise.h"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "cpu/agreement.h"

namespace runnel::test {
namespace {

using enum UnaryKind;
using enum BinaryKind;

/// Every order of magnitude, `steps` values to each, and the special values. No denormals: the device flushes them.
std::vector<float> wide_range(int steps) {
  std::vector<float> values = {NAN};
  const auto add = [&](double value) {
    values.insert(values.end(), {static_cast<float>(value), static_cast<float>(-value)});
  };
  for (const double special : {0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 88.0, 89.0, 0x1p23 - 0.5, 0x1p31, 1.0 * FLT_MAX}) {
    add(special);
  }
  add(HUGE_VAL);
  for (int i = -36 * steps; i <= 38 * steps; ++i) add(std::pow(10, 1.0 * i / steps));
  return values;
}

TEST(CpuElementwise, ComputesEachUnaryOperationOverTheWholeRange) {
  std::vector<float> values = wide_range(8);
  for (int i = -1200; i <= 1200; ++i) values.push_back(static_cast<float>(i) / 97);
  for (int i = 0; i <= static_cast<int>(kAtanh); ++i) {
    const auto kind = static_cast<UnaryKind>(i);
    if (kind == kNot) continue;
    // These subtract from 1 where they fade out, as their formulas do in float32.
    const bool cancels =
        kind == kHardSigmoid || kind == kHardSwish || kind == kElu || kind == kGelu || kind == kGeluTanh;
    Example e;
    expect_agreement(e, {unary(kind, e.feed(Tensor::of(values, {std::ssize(values)})), 0.25, 0.5)},
                     {.relative = 2e-6, .absolute = cancels ? 5e-7 : 1e-35, .parts = Tolerance::Parts::kElements});
  }
}

TEST(CpuElementwise, ActivatesBlocksOfAnyExtent) {
  const auto build = [](Example& e) {
    const int64_t columns = e.random.size(90);
    const Wire block = slice(e.input({e.random.size(12), columns + 1}), 1, 0, columns);
    return unary(e.random.pick({kSwish, kElu, kGelu, kGeluTanh, kSigmoid, kTanh, kErf, kExp}), block, 1.5);
  };
  expect_agreement_on_seeds(60, build);
}

TEST(CpuElementwise, ComputesEachBinaryOperationOverTheWholeRange) {
  const std::vector<float> values = wide_range(1);
  const Tensor row = Tensor::of(values, {std::ssize(values)});
  for (const BinaryKind kind : {kAdd, kSubtract, kMultiply, kDivide, kPower, kMin, kMax, kLeaky, kLess}) {
    Example e;
    expect_agreement(e, {binary(kind, unsqueeze(e.feed(row), {1}), e.feed(row))},
                     {.relative = 2e-7, .absolute = FLT_MIN, .parts = Tolerance::Parts::kElements});
  }
}

TEST(CpuElementwise, KeepsWholePowersExact) {
  std::vector<float> bases(100);
  std::iota(bases.begin(), bases.end(), 1);
  Example e;
  const Wire exponents = e.feed(Tensor::of(std::vector<float>{0, 1, 2, 3}, {4, 1}));
  expect_agreement(e, {binary(kPower, e.feed(Tensor::of(bases, {100})), exponents)}, kExact);
}

/// An input that broadcasts to `shape`, and may be a strided view.
Wire broadcast_input(Example& e, Shape shape) {
  shape = shape.slice(e.random.chance(0.7) ? 0 : e.random.index(shape.size() + 1), shape.rank());
  for (int64_t& size : shape) size = e.random.chance(0.2) ? 1 : size;
  if (shape.empty() || e.random.chance(0.7)) return e.random.chance(0.3) ? e.weights(shape) : e.input(shape);
  const int axis = e.random.index(shape.size());
  const int64_t step = e.random.size(2);
  shape[axis] = shape[axis] * step + 1;
  return slice(e.input(shape), axis, 1, shape[axis], step);
}

TEST(CpuElementwise, JoinsLongProgramsOverBroadcastInputs) {
  const auto build = [](Example& e) {
    const int rank = e.random.index(5);
    const Shape shape = e.random.shape(rank, std::array{1, 30000, 700, 50, 16}[rank]);
    Wires values = {e.input(shape)};
    for (int64_t steps = e.random.size(24); steps > 0; --steps) {
      if (e.random.chance(0.4)) {
        values.push_back(unary(e.random.pick({kAbs, kNegate, kTanh, kSigmoid, kClamp, kErf}), values.back(), -1, 1));
        continue;
      }
      Wires operands = {values.back(), e.random.chance(0.3) ? e.random.pick(values) : broadcast_input(e, shape)};
      if (e.random.chance(0.5)) std::swap(operands[0], operands[1]);
      values.push_back(emit(Binary{e.random.pick({kAdd, kSubtract, kMultiply, kMin, kMax, kLeaky})}, operands));
    }
    return values.back();
  };
  expect_agreement_on_seeds(120, build, {.absolute = 2e-7});
}

}  // namespace
}  // namespace runnel::test

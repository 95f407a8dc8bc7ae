// The operations of elementwise programs.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/elementwise.cc"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cfloat>
#include <utility>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

/// Lane by lane through the C library, for values that the vector functions do not cover.
HWY_NOINLINE Vec by_lanes(Vec x, Vec y, float (*function)(float, float)) {
  std::array<float, kLanes> xs;
  std::array<float, kLanes> ys;
  Whole::store(x, xs.data());
  Whole::store(y, ys.data());
  std::ranges::transform(xs, ys, xs.begin(), function);
  return Whole::load(xs.data());
}

HWY_INLINE bool all_within(Vec x, float low, float high) {
  return hn::AllTrue(kTag, hn::And(x >= splat(low), x <= splat(high)));
}

/// Through logarithms in float64, so that whole powers stay exact.
HWY_NOINLINE Vec power(Vec x, Vec y) {
  if (!all_within(x, FLT_MIN, FLT_MAX) || !all_within(y, -FLT_MAX, FLT_MAX)) {
    return by_lanes(x, y, [](float a, float b) { return std::pow(a, b); });
  }
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  const auto limit = hn::Set(wide, 200);  // Past the range of float32.
  std::array<float, kLanes> xs;
  std::array<float, kLanes> ys;
  std::array<double, kLanes> powers;
  Whole::store(x, xs.data());
  Whole::store(y, ys.data());
  RUNNEL_UNROLL for (size_t i = 0; i < powers.size(); i += hn::MaxLanes(wide)) {
    const auto logarithm =
        hn::Log(wide, hn::PromoteTo(wide, hn::LoadU(narrow, &xs[i]))) * hn::PromoteTo(wide, hn::LoadU(narrow, &ys[i]));
    hn::StoreU(hn::Exp(wide, hn::Clamp(logarithm, hn::Neg(limit), limit)), wide, &powers[i]);
  }
  std::ranges::transform(powers, xs.begin(), [](double value) { return static_cast<float>(value); });
  return Whole::load(xs.data());
}

HWY_INLINE Vec truth(hn::Mask<Tag> mask) { return hn::IfThenElseZero(mask, splat(1)); }

template <Opcode kOpcode>
HWY_INLINE Vec compute(Vec x, Vec y, Vec z, Vec alpha, Vec beta) {
  using enum Opcode;
  constexpr float kGeluSlope = 1.5957691216F;  // 2 * sqrt(2 / pi)
  constexpr float kLargestAngle = 39000;       // That Highway reduces accurately.
  switch (kOpcode) {
    case kAbs: return hn::Abs(x);
    case kNegate: return hn::Neg(x);
    case kClamp: return clamp(x, alpha, beta);
    case kHardSigmoid: return clamp(hn::MulAdd(x, alpha, beta), zero(), splat(1));
    case kHardSwish: return x * clamp(hn::MulAdd(x, alpha, beta), zero(), splat(1));
    case kSwish: return x / logistic_divisor(x, alpha);
    case kElu: return hn::IfThenElse(x > zero(), x, alpha * exp2_less_one(x * splat(std::numbers::log2e_v<float>)));
    case kGelu: return gelu(x);
    case kGeluTanh: return x / logistic_divisor(x, polynomial(x * x, kGeluSlope, kGeluSlope * 0.044715F));
    case kSigmoid: return sigmoid(x);
    case kTanh: return tanh(x);
    case kErf: return erf(x);
    case kExp: return exp(x);
    case kFloor: return hn::Floor(x);
    case kCeil: return hn::Ceil(x);
    case kReciprocal: return splat(1) / x;
    case kSqrt: return hn::Sqrt(x);
    case kRound: return hn::CopySign(hn::Round(x), x);  // Highway's emulation loses the sign of a zero.
    case kSign: return hn::IfThenElse(hn::Abs(x) > zero(), hn::CopySignToAbs(splat(1), x), x);
    case kLog:
      return all_within(x, FLT_MIN, FLT_MAX) ? hn::Log(kTag, x)
                                             : by_lanes(x, x, [](float a, float) { return std::log(a); });
    case kSoftplus: return at_least(x, zero()) + hn::Log1p(kTag, exp_of_bounded(hn::Neg(hn::Abs(x))));
    case kSin:
      return all_within(x, -kLargestAngle, kLargestAngle) ? hn::Sin(kTag, x)
                                                          : by_lanes(x, x, [](float a, float) { return std::sin(a); });
    case kCos:
      return all_within(x, -kLargestAngle, kLargestAngle) ? hn::Cos(kTag, x)
                                                          : by_lanes(x, x, [](float a, float) { return std::cos(a); });
    case kAtan:
      return all_within(x, -FLT_MAX, FLT_MAX) ? hn::Atan(kTag, x)
                                              : by_lanes(x, x, [](float a, float) { return std::atan(a); });
    case kIsNan: return truth(hn::IsNaN(x));
    case kPower: return power(x, y);
    case kEqual: return truth(x == y);
    case kLess: return truth(x < y);
    case kLessOrEqual: return truth(x <= y);
    case kSelect: return hn::IfThenElse(x == zero(), z, y);
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kDivide: return x / y;
    case kMin: return lesser_of(x, y);
    case kMax: return greater_of(x, y);
    default: return hn::IfThenElse(x > zero(), x, x * y);
  }
}

/// One row of an operand.
struct RowReader {
  const float* row;
  bool is_splat;

  RowReader(const Operand& operand, int64_t index) : row(operand.row(index)), is_splat(operand.is_splat) {}

  HWY_INLINE Vec load(int64_t column, auto lanes) const { return is_splat ? splat(*row) : lanes.load(row + column); }
};

template <Opcode kOpcode>
HWY_NOINLINE void run_block(const ElementwiseBlock& given) {
  const ElementwiseBlock block = given;  // A copy, which the stores cannot alias.
  const Vec alpha = splat(block.alpha);
  const Vec beta = splat(block.beta);
  for (int64_t row = 0; row < block.extent.rows; ++row) {
    const RowReader a(block.a, row);
    const RowReader b(kOpcode >= Opcode::kAdd ? block.b : block.a, row);
    const RowReader c(kOpcode == Opcode::kSelect ? block.c : block.a, row);
    float* result = block.result.row(row);
    for_each_vector(block.extent.columns, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      // Idle lanes hold 1, which sends no function down its slow path.
      constexpr bool kTakesLogarithm = kOpcode == Opcode::kLog || kOpcode == Opcode::kPower;
      const Vec x = kTakesLogarithm ? lanes.keep(a.load(i, lanes), splat(1)) : a.load(i, lanes);
      lanes.store(compute<kOpcode>(x, b.load(i, lanes), c.load(i, lanes), alpha, beta), result + i);
    });
  }
}

constexpr int kAbreast = 4;

/// The extent has whole groups of rows and whole vectors.
template <Opcode kOpcode>
HWY_NOINLINE void run_rows_abreast(ConstRows input, Rows result, Extent extent, float alpha) {
  for (int64_t row = 0; row < extent.rows; row += kAbreast) {
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      Vec values[kAbreast];
      RUNNEL_UNROLL for (int r = 0; r < kAbreast; ++r) {
        values[r] = compute<kOpcode>(Whole::load(input.row(row + r) + i), zero(), zero(), splat(alpha), zero());
      }
      RUNNEL_UNROLL for (int r = 0; r < kAbreast; ++r) Whole::store(values[r], result.row(row + r) + i);
    }
  }
}

/// An activation is a chain of instructions so long that the processor overlaps few of them by itself. This sets four
/// side by side: from four rows, or from the quarters of one.
template <Opcode kOpcode>
void run_abreast(const ElementwiseBlock& block) {
  const auto [rows, columns] = block.extent;
  if (block.a.is_splat) return run_block<kOpcode>(block);
  const auto run_rest = [&](int64_t row, int64_t row_count, int64_t column) {
    if (column == columns) return;
    run_block<kOpcode>(
        {block.a.from(row, column), {}, block.result.from(row, column), {row_count, columns - column}, block.alpha});
  };
  const Extent grouped{rows / kAbreast * kAbreast, columns / kLanes * kLanes};
  if (grouped.rows > 0) {
    run_rows_abreast<kOpcode>(block.a, block.result, grouped, block.alpha);
    run_rest(0, grouped.rows, grouped.columns);
  }
  const int64_t quarter = columns / (kAbreast * kLanes) * kLanes;
  for (int64_t row = grouped.rows; row < rows && quarter > 0; ++row) {
    run_rows_abreast<kOpcode>({block.a.row(row), quarter}, {block.result.row(row), quarter}, {kAbreast, quarter},
                              block.alpha);
  }
  if (grouped.rows < rows) run_rest(grouped.rows, rows - grouped.rows, kAbreast * quarter);
}

template <Opcode kOpcode>
constexpr auto kernel_for() {
  using enum Opcode;
  constexpr std::array kLongChains = {kSwish, kElu, kGelu, kGeluTanh, kSigmoid, kTanh, kErf, kExp};
  if constexpr (std::ranges::count(kLongChains, kOpcode) > 0 && HWY_TARGET == HWY_AVX2) {
    return run_abreast<kOpcode>;
  } else {
    return run_block<kOpcode>;
  }
}

template <size_t... kIndex>
constexpr decltype(Kernels::elementwise) all_operations(std::index_sequence<kIndex...> /*opcodes*/) {
  return {kernel_for<static_cast<Opcode>(kIndex)>()...};
}

void add_elementwise_kernels(Kernels& kernels) {
  kernels.elementwise = all_operations(std::make_index_sequence<static_cast<size_t>(Opcode::kCount)>());
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_elementwise_kernels)
}  // namespace runnel::cpu
#endif

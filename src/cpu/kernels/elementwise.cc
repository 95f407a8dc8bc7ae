// The operations of elementwise programs.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/elementwise.cc"
#include <hwy/foreach_target.h>

#include <utility>

#include "cpu/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

template <Opcode kOpcode>
HWY_INLINE Vec compute(Vec x, Vec y, Vec alpha, Vec beta) {
  using enum Opcode;
  constexpr float kGeluSlope = 1.5957691216F;  // 2 * sqrt(2 / pi)
  switch (kOpcode) {
    case kAbs: return hn::Abs(x);
    case kNegate: return hn::Neg(x);
    case kClamp: return clamp(x, alpha, beta);
    case kHardSigmoid: return clamp(hn::MulAdd(x, alpha, beta), zero(), splat(1));
    case kHardSwish: return x * clamp(hn::MulAdd(x, alpha, beta), zero(), splat(1));
    case kSwish: return x / (splat(1) + exp(x * hn::Neg(alpha)));
    case kElu: {
      const Vec half = tanh(x * splat(0.5F));  // exp(x) - 1 through this loses no digits near zero.
      return hn::IfThenElse(x > zero(), x, alpha * (half + half) / (splat(1) - half));
    }
    case kGelu: return gelu(x);
    case kGeluTanh: return x / (splat(1) + exp(x * polynomial(x * x, -kGeluSlope, -kGeluSlope * 0.044715F)));
    case kSigmoid: return sigmoid(x);
    case kTanh: return tanh(x);
    case kErf: return erf(x);
    case kExp: return exp(x);
    case kFloor: return hn::Floor(x);
    case kCeil: return hn::Ceil(x);
    case kReciprocal: return splat(1) / x;
    case kSqrt: return hn::Sqrt(x);
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kDivide: return x / y;
    case kMin: return lesser_of(x, y);
    case kMax: return greater_of(x, y);
    default: return hn::IfThenElse(x > zero(), x, x * y);
  }
}

template <Opcode kOpcode>
void run_block(const ElementwiseBlock& given) {
  constexpr bool kIsBinary = kOpcode >= Opcode::kAdd;
  const ElementwiseBlock block = given;  // A copy, which the stores cannot alias.
  const Vec alpha = splat(block.alpha);
  const Vec beta = splat(block.beta);
  for (int64_t row = 0; row < block.extent.rows; ++row) {
    const float* a = block.a.row(row);
    const float* b = kIsBinary ? block.b.row(row) : a;
    float* result = block.result.row(row);
    const Vec a_splat = splat(*a);
    const Vec b_splat = splat(*b);
    for_each_vector(block.extent.columns, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      const Vec x = block.a.is_splat ? a_splat : lanes.load(a + i);
      const Vec y = !kIsBinary || block.b.is_splat ? b_splat : lanes.load(b + i);
      lanes.store(compute<kOpcode>(x, y, alpha, beta), result + i);
    });
  }
}

template <size_t... kIndex>
constexpr decltype(Kernels::elementwise) all_operations(std::index_sequence<kIndex...> /*opcodes*/) {
  return {run_block<static_cast<Opcode>(kIndex)>...};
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

// Arithmetic, comparisons, logic and selection.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/typed/arithmetic.cc"
#include <hwy/foreach_target.h>

#include <bit>

#include "cpu/kernels/typed/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::typed::HWY_NAMESPACE {
namespace {

using enum Operation;

template <Operation kOperation, class T>
HWY_INLINE auto compute(T a, T b, T c) {
  if constexpr (kOperation == kAbs && std::is_floating_point_v<T>) return std::abs(a);
  if constexpr (kOperation == kAbs && std::is_integral_v<T>) return static_cast<T>(a < 0 ? -Ring<T>(a) : Ring<T>(a));
  if constexpr (kOperation == kNegate) return static_cast<T>(-a);
  if constexpr (kOperation == kNot && std::is_same_v<T, bool>) return !a;
  if constexpr (kOperation == kNot && !std::is_same_v<T, bool>) return static_cast<T>(~a);
  if constexpr (kOperation == kClamp) return a < b ? b : (a > c ? c : a);
  if constexpr (kOperation == kAdd) return static_cast<T>(a + b);
  if constexpr (kOperation == kSubtract) return static_cast<T>(a - b);
  if constexpr (kOperation == kMultiply) return static_cast<T>(a * b);
  if constexpr (kOperation == kDivide) return a / b;
  if constexpr (kOperation == kMin) return lesser(a, b);
  if constexpr (kOperation == kMax) return greater(a, b);
  if constexpr (kOperation == kEqual) return a == b;
  if constexpr (kOperation == kLess) return a < b;
  if constexpr (kOperation == kLessOrEqual) return a <= b;
  if constexpr (kOperation == kAnd) return static_cast<T>(a & b);
  if constexpr (kOperation == kOr) return static_cast<T>(a | b);
  if constexpr (kOperation == kXor) return static_cast<T>(a ^ b);
}

template <Operation kOperation, class T>
bool map(const void* __restrict a, const void* __restrict b, const void* __restrict c, void* __restrict results,
         int64_t count) {
  using Result = Stored<decltype(compute<kOperation, T>({}, {}, {}))>;
  cover_indices<kLanesOf<Result>>(count, [=](int64_t i) RUNNEL_INLINE {
    const auto at = [=](const void* operand)
                        RUNNEL_INLINE { return static_cast<T>(static_cast<const Stored<T>*>(operand)[i]); };
    static_cast<Result*>(results)[i] = compute<kOperation>(at(a), at(b), at(c));
  });
  return true;
}

template <class T>
bool select(const void* __restrict conditions, const void* __restrict a, const void* __restrict b,
            void* __restrict results, int64_t count) {
  cover_indices<kLanesOf<uint8_t>>(count, [=](int64_t i) RUNNEL_INLINE {
    const T yes = static_cast<const T*>(a)[i];
    const T no = static_cast<const T*>(b)[i];
    static_cast<T*>(results)[i] = static_cast<const uint8_t*>(conditions)[i] != 0 ? yes : no;
  });
  return true;
}

// A float64 near this has a whole number in its last bits. AVX2 has no other way to convert int64.
constexpr double kWholeOffset = 0x1.8p52;
constexpr int64_t kLargestExact = (int64_t{1} << 51) - 1;

template <class T>
HWY_INLINE double to_float64(T x) {
  if constexpr (sizeof(T) < sizeof(double)) return x;
  return std::bit_cast<double>(x + std::bit_cast<int64_t>(kWholeOffset)) - kWholeOffset;
}

template <class T>
HWY_INLINE T to_whole(double x) {
  return static_cast<T>(std::bit_cast<int64_t>(x + kWholeOffset) - std::bit_cast<int64_t>(kWholeOffset));
}

/// Vectors divide only floats. Up to `kLargestExact`, the whole part of a float64 quotient is exact, and so is the
/// rest.
template <Operation kOperation, class T>
HWY_NOINLINE bool divide_block(const T* __restrict a, const T* __restrict b, T* __restrict results, int64_t count) {
  constexpr bool kRoundsDown = kOperation == kFloorDivide || kOperation == kModulo;
  const auto is_inexact = [](int64_t x) RUNNEL_INLINE { return T{x < -kLargestExact} | T{x > kLargestExact}; };
  T misfits = 0;
  for (int64_t i = 0; i < count; ++i) misfits |= is_inexact(a[i]) | is_inexact(b[i]) | T{b[i] == 0};
  if (misfits != 0) return false;

  cover_indices<kLanesOf<T>>(count, [=](int64_t i) RUNNEL_INLINE {
    const double x = to_float64(a[i]);
    const double y = to_float64(b[i]);
    const double quotient = kRoundsDown ? std::floor(x / y) : std::trunc(x / y);
    results[i] = to_whole<T>(kOperation <= kFloorDivide ? quotient : x - quotient * y);
  });
  return true;
}

template <Operation kOperation, class T>
bool divide(const void* a, const void* b, const void* /*c*/, void* results, int64_t count) {
  constexpr int64_t kBlock = 1024;  // Which stays in the nearest cache between the check and the division.
  for (int64_t i = 0; i < count; i += kBlock) {
    if (!divide_block<kOperation>(static_cast<const T*>(a) + i, static_cast<const T*>(b) + i,
                                  static_cast<T*>(results) + i, std::min(kBlock, count - i)))
      return false;
  }
  return true;
}

template <class T, Operation... kOperations>
Map among(Operation operation) {
  Map found = nullptr;
  ((found = operation == kOperations ? map<kOperations, T> : found), ...);
  return found;
}

template <class T>
Map find(Operation operation) {
  constexpr bool kIsNumber = !std::is_same_v<T, bool>;
  if (operation == kSelect) return select<hwy::UnsignedFromSize<sizeof(T)>>;
  if constexpr (std::is_integral_v<T>) {
    if (const Map found = among<Ring<T>, kNot, kAnd, kOr, kXor>(operation)) return found;
  }
  if constexpr (std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t>) {
    if (operation == kDivide) return divide<kDivide, T>;
    if (operation == kFloorDivide) return divide<kFloorDivide, T>;
    if (operation == kModulo) return divide<kModulo, T>;
    if (operation == kRemainder) return divide<kRemainder, T>;
  }
  if constexpr (std::is_same_v<T, double>) {
    if (const Map found = among<T, kDivide, kClamp>(operation)) return found;
  }
  if constexpr (kIsNumber && !std::is_same_v<T, float>) {  // Programs do the arithmetic of float32.
    if (const Map found = among<Ring<T>, kNegate, kAdd, kSubtract, kMultiply>(operation)) return found;
    if (const Map found = among<T, kAbs, kMin, kMax>(operation)) return found;
  }
  if constexpr (kIsNumber) {
    if (const Map found = among<T, kLess, kLessOrEqual>(operation)) return found;
  }
  return among<Ring<T>, kEqual>(operation);
}

Map arithmetic(Operation operation, DType dtype) {
  if (dtype == DType::kBool && (operation == kMin || operation == kMax)) operation = operation == kMin ? kAnd : kOr;
  return for_type<bool, int8_t, uint8_t, int32_t, int64_t, float, double>(
      dtype, [=]<class T>() { return find<T>(operation); });
}

void add_arithmetic_kernels(Kernels& kernels) { kernels.arithmetic = arithmetic; }

}  // namespace
}  // namespace runnel::cpu::typed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu::typed {
RUNNEL_EXPORT_KERNELS(add_arithmetic_kernels)
}  // namespace runnel::cpu::typed
#endif

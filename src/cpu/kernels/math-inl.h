// Transcendental functions, within a few units in the last place. They keep NaN, and take any infinity.
// The polynomials are minimax fits over the stated ranges, lowest power first.
#if defined(RUNNEL_CPU_KERNELS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_MATH_INL_H
#undef RUNNEL_CPU_KERNELS_MATH_INL_H
#else
#define RUNNEL_CPU_KERNELS_MATH_INL_H
#endif

#include <numbers>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

template <class... Higher>
HWY_INLINE Vec polynomial(Vec x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

/// x * 2^n, for a whole `n` within 250 of zero.
HWY_INLINE Vec scale_by_power_of_two(Vec x, Vec n) {
#if HWY_TARGET == HWY_AVX3
  return Vec{_mm512_maskz_scalef_ps(0xFFFF, x.raw, n.raw)};
#else
  // In two steps, since 2^n itself may be out of range.
  const hn::RebindToSigned<Tag> integers;
  const auto whole = hn::ConvertTo(integers, hn::IfThenZeroElse(hn::IsNaN(n), n));
  const auto half = hn::ShiftRight<1>(whole);
  const auto bias = hn::Set(integers, 127);
  return x * hn::BitCast(kTag, hn::ShiftLeft<23>(half + bias)) *
         hn::BitCast(kTag, hn::ShiftLeft<23>(whole - half + bias));
#endif
}

/// For `x` up to 89.
HWY_INLINE Vec exp_of_bounded(Vec x) {
  constexpr float kLn2High = 0.693359375F;  // Short, so that its multiples are exact.
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  x = at_least(x, splat(-105));
  const Vec n = hn::Round(x * splat(std::numbers::log2e_v<float>));
  const Vec r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));  // Within ln(2) / 2 of zero.
  return scale_by_power_of_two(
      polynomial(r, 1.F, 1.F, 4.999999340e-1F, 1.666651997e-1F, 4.166839580e-2F, 8.368796785e-3F, 1.381443323e-3F), n);
}

HWY_INLINE Vec exp(Vec x) { return exp_of_bounded(at_most(x, splat(89))); }

/// 2^x as `power` times 2^fraction, for `x` from -127, where the power is 0, to 128, where it is infinite.
struct SplitExponent {
  Vec power;
  Vec fraction;  ///< Within 0.5 of zero.
};

HWY_INLINE SplitExponent split_exponent(Vec x) {
  const Vec rounder = splat(0x1.8p23F + 127);  // Adding it leaves the power's exponent in the low bits.
  const Vec shifted = x + rounder;
  const auto power = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted));
  return {hn::BitCast(kTag, power), x - (shifted - rounder)};
}

/// The bounds for `exp2_of_bounded`, where it gives 0 and infinity.
inline constexpr float kLeastExponent = HWY_TARGET == HWY_AVX3 ? -160 : -127;
inline constexpr float kMostExponent = HWY_TARGET == HWY_AVX3 ? 129 : 128;

HWY_INLINE Vec exp2_of_fraction(Vec x) {
  return polynomial(x, 1.F, 6.931469776e-1F, 2.402224208e-1F, 5.550733745e-2F, 9.671512813e-3F, 1.326472721e-3F);
}

HWY_INLINE Vec exp2_of_bounded(Vec x) {
#if HWY_TARGET == HWY_AVX3
  const Vec n = hn::Round(x);
  return scale_by_power_of_two(exp2_of_fraction(x - n), n);
#else
  const auto [power, fraction] = split_exponent(x);
  return exp2_of_fraction(fraction) * power;
#endif
}

/// 2^x - 1, for `x` of at most 0. It loses no digits near zero.
HWY_INLINE Vec exp2_less_one(Vec x) {
  const auto [power, fraction] = split_exponent(at_least(x, splat(-30)));
  const Vec slope = polynomial(fraction, 6.931471880e-1F, 2.402265076e-1F, 5.550357114e-2F, 9.618082557e-3F,
                               1.339086336e-3F, 1.545316294e-4F);
  return hn::MulAdd(power * fraction, slope, power - splat(1));
}

/// For weights relative to the largest: the product's rounding shows only in those too small to count.
HWY_INLINE Vec exp_of_nonpositive(Vec x) {
  return exp2_of_bounded(at_least(x * splat(std::numbers::log2e_v<float>), splat(kLeastExponent)));
}

/// 1 + exp(-slope * x). The product's rounding shows only where this is so large that its reciprocal hardly counts.
HWY_INLINE Vec logistic_divisor(Vec x, Vec slope) {
  const Vec exponent = x * (slope * splat(-std::numbers::log2e_v<float>));
  return splat(1) + exp2_of_bounded(clamp(exponent, splat(-30), splat(kMostExponent)));
}

HWY_INLINE Vec sigmoid(Vec x) { return splat(1) / logistic_divisor(x, splat(1)); }

HWY_INLINE Vec tanh(Vec x) {
  const Vec less_one = exp2_less_one(hn::Abs(x) * splat(-2 * std::numbers::log2e_v<float>));
  return hn::CopySign(less_one / (less_one + splat(2)), x);
}

/// Past this, the normal distribution's tail is too small to show in a float32 result.
inline constexpr float kFarTail = 11;

/// The probability that a standard normal variable exceeds `t`, for `t` from 0 to kFarTail, within 1e-7 / max(t, 1).
HWY_INLINE Vec normal_tail(Vec t) {
  const Vec log2 = polynomial(t, -1.F, -1.151111001F, -4.591450949e-1F, -5.271553816e-2F, 7.406698927e-3F,
                              -4.112813709e-4F, -7.064130101e-5F, 1.513043575e-5F, -8.499091919e-7F);
  return exp2_of_bounded(log2);
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec t = at_most(hn::Abs(x), splat(kFarTail));
  // Unlike a maximum, this is NaN at minus infinity, as the defining formula is.
  const Vec positive_part = hn::MulAdd(hn::Abs(x), splat(0.5F), x * splat(0.5F));
  return hn::NegMulAdd(t, normal_tail(t), positive_part);
}

HWY_INLINE Vec erf(Vec x) {
  const Vec square = x * x;
  const Vec series = polynomial(square, 1.128379155F, -3.761253244e-1F, 1.128222995e-1F, -2.678195673e-2F,
                                5.016228146e-3F, -6.111290967e-4F);  // For |x| below 0.9.
  const Vec t = at_most(hn::Abs(x) * splat(std::numbers::sqrt2_v<float>), splat(kFarTail));
  const Vec far = hn::NegMulAdd(splat(2), normal_tail(t), splat(1));
  return hn::IfThenElse(square < splat(0.81F), x * series, hn::CopySignToAbs(far, x));
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

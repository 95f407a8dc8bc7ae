// The kernel that computes each element on its own, and the scalar functions that are too long for a formula.
#pragma once

#include "common.cuh"

template <int kWidth, class Reader, class Out>
INLINE void map(int count, Reader read, Out out) {
  const uint32 i = (blockIdx.x * blockDim.x + threadIdx.x) * kWidth;
  await_earlier_kernels();
  if (i < count) out(i, read(i));
}

template <class T>
INLINE T clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return high < raised ? high : raised;
}

template <class T>
INLINE T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

template <class T>
INLINE T softplus(T x) {
  return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

/// NaN gives 0, what is past 64 bits saturates, and the rest wraps.
template <class To, class From>
INLINE To float_to_integer(From x) {
  if (x != x) return 0;
  if (sizeof(To) == 8 && To(-1) > 0 && x > 0) return static_cast<uint64>(x);
  return static_cast<To>(static_cast<int64>(x));
}

template <class T>
INLINE T integer_divide(T a, T b, Fault fault) {
  if (b == 0) {
    fault.report(0);
    return 0;
  }
  return T(-1) < 0 && b == T(-1) ? 0 - uint64(a) : a / b;
}

template <class T>
INLINE T integer_remainder(T a, T b, Fault fault) {
  return uint64(a) - uint64(integer_divide(a, b, fault)) * uint64(b);
}

template <class T>
INLINE T with_sign_of_divisor(T rest, T divisor) {
  return rest != 0 && (rest > 0) != (divisor > 0) ? rest + divisor : rest;
}

template <class T>
INLINE T gelu(T x) {
  return x * T(0.5) * (1 + erf(x * T(0.7071067811865476)));
}

/// NaN gets the lowest code.
template <class Code>
INLINE Code quantize(float x, float scale, Code zero_point) {
  constexpr float kCodes = 1 << 8 * sizeof(Code);
  constexpr float kLowest = Code(-1) < 0 ? -kCodes / 2 : 0;
  return lesser(fmaxf(rint(x / scale) + zero_point, kLowest), kLowest + kCodes - 1);
}

/// The product is rounded on its own, or a sum that follows could fall on the other side of a tie.
template <class Code>
INLINE float dequantize(Code code, float scale, Code zero_point) {
  return __fmul_rn(code - zero_point, scale);
}

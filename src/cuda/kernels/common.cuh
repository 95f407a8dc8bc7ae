// What every kernel builds on. NVRTC compiles these files with no system header, which keeps each compile short.
//
// A kernel takes its operands as *readers*, functions from an element's position in row-major order to a `Vec` of the
// elements from there on, and hands its results to an `Output`. The planner writes both, and so fuses other operators
// in.
#pragma once

#include "instructions.cuh"

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

struct float16 {
  uint16 bits;

  float16() = default;
  INLINE explicit float16(float x) : bits(to_float16_bits(x)) {}
  INLINE explicit operator float() const { return from_float16_bits(bits); }
};

struct bfloat16 {
  uint16 bits;

  bfloat16() = default;
  INLINE explicit bfloat16(float x) : bits(to_bfloat16_bits(x)) {}
  INLINE explicit operator float() const { return __uint_as_float(uint32{bits} << 16); }
};

// The type in which elements stored as `T` are computed.
template <class T>
T widened(T);
float widened(float16);
float widened(bfloat16);
template <class T>
using Wide = decltype(widened(T()));

constexpr int kWarp = 32;
#define INFINITY __uint_as_float(0x7f800000)

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth < 16 ? sizeof(T) * kWidth : 16) Vec {
  using Element = T;
  T lanes[kWidth];

  INLINE T& operator[](int lane) { return lanes[lane]; }
  INLINE const T& operator[](int lane) const { return lanes[lane]; }
};

template <int kWidth, class Function>
INLINE auto by_lane(Function function) {
  Vec<decltype(function(0)), kWidth> result;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) result[lane] = function(lane);
  return result;
}

template <int kWidth, class T>
INLINE Vec<T, kWidth> splat(T x) {
  return by_lane<kWidth>([&](int) { return x; });
}

template <class Function, int kWidth, class... T>
INLINE auto apply(Function function, const Vec<T, kWidth>&... operands) {
  return by_lane<kWidth>([&](int lane) { return function(operands[lane]...); });
}

template <int kWidth, class T>
INLINE Vec<Wide<T>, kWidth> load(const T* from) {
  const auto stored = *reinterpret_cast<const Vec<T, kWidth>*>(from);
  return apply([](T x) { return static_cast<Wide<T>>(x); }, stored);
}

template <class T, class U, int kWidth>
INLINE void store(T* to, const Vec<U, kWidth>& values) {
  *reinterpret_cast<Vec<T, kWidth>*>(to) = apply([](U x) { return static_cast<T>(x); }, values);
}

template <int kWidth, class Reader>
INLINE auto read_strided(Reader read_one, int first, int stride) {
  return by_lane<kWidth>([&](int lane) { return read_one(first + lane * stride)[0]; });
}

template <class T, class U, int kWidth>
INLINE void store_strided(T* to, int stride, const Vec<U, kWidth>& values) {
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) to[lane * stride] = static_cast<T>(values[lane]);
}

template <int kWidth>
INLINE float add_products(float sum, const Vec<float, kWidth>& a, const Vec<float, kWidth>& b) {
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) sum = fmaf(a[lane], b[lane], sum);
  return sum;
}

/// Divides numbers from 0 to 2^31 by multiplying (Granlund and Montgomery, 1994).
struct Divisor {
  int value;
  uint32 multiplier;
};

INLINE int operator/(int n, Divisor d) { return (__umulhi(n, d.multiplier) + n) >> (32 - __clz(d.value - 1)); }
INLINE int operator%(int n, Divisor d) { return n - n / d * d.value; }

/// Where element `i` lies, given the size and stride of each axis from the last. The first needs no size.
INLINE int offset(int i, int stride) { return i * stride; }
template <class... Outer>
INLINE int offset(int i, Divisor size, int stride, Outer... outer) {
  return i % size * stride + offset(i / size, outer...);
}

/// `finish` makes a kernel's result at a position into the value that `put` stores there. They are apart so that a
/// kernel can have the loads of several in flight before its first store.
template <class Finish, class Put>
struct Output {
  Finish finish;
  Put put;

  template <class Result>
  INLINE void operator()(int i, const Result& result) const {
    put(i, finish(i, result));
  }
};

template <class Finish, class Put>
INLINE Output<Finish, Put> output(Finish finish, Put put) {
  return {finish, put};
}

/// Tells the host of a bad value. The kernel goes on with a harmless one.
struct Fault {
  int64* record;
  int number;

  INLINE void report(int64 value) const {
    if (record[0] != 0) return;
    record[0] = number;
    record[1] = value;
  }
};

/// A maximum in which NaN wins.
template <class T>
INLINE T greater(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
INLINE T lesser(T a, T b) {
  return a < b || a != a ? a : b;
}

struct Plus {
  INLINE float operator()(float a, float b) const { return a + b; }
};

struct Largest {
  INLINE float operator()(float a, float b) const { return fmaxf(a, b); }
};

/// Combines the values of each run of `kLanes` lanes, and gives all of them the result.
template <int kLanes = kWarp, class Combine>
INLINE float across_lanes(float x, Combine combine) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) x = combine(x, __shfl_xor_sync(~0U, x, distance));
  return x;
}

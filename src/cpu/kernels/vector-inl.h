// What all kernels share. Highway includes this once for each target.
#if defined(RUNNEL_CPU_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_VECTOR_INL_H
#undef RUNNEL_CPU_KERNELS_VECTOR_INL_H
#else
#define RUNNEL_CPU_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

#include "cpu/kernels/kernels.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled, and every lambda that sees them
// inlined.
#ifdef RUNNEL_SANITIZED
#define RUNNEL_UNROLL  // With the checks unrolled too, a file takes minutes to compile.
#else
#define RUNNEL_UNROLL _Pragma("GCC unroll 32")
#endif
#define RUNNEL_INLINE __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;

inline constexpr Tag kTag;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kTag));
inline constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

HWY_INLINE Vec splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE Vec zero() { return hn::Zero(kTag); }

/// Stops the compiler from deriving several counters from one, each of which would take a register and an addition.
template <class T>
HWY_INLINE void keep_in_one_register(T& counter) {
  asm("" : "+r"(counter));
}

/// Stops the compiler from loading a vector again for each instruction that uses it.
HWY_INLINE Vec in_register(Vec values) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(values.raw));
#endif
  return values;
}

/// Loads and stores whole vectors.
struct Whole {
  static HWY_INLINE Vec load(const float* from) { return hn::LoadU(kTag, from); }
  static HWY_INLINE Vec load_or(const float* from, Vec /*rest*/) { return load(from); }
  static HWY_INLINE Vec keep(Vec values, Vec /*rest*/) { return values; }
  static HWY_INLINE void store(Vec values, float* to) { hn::StoreU(values, kTag, to); }
};

/// The same for the first `count` lanes. The others load as zero.
struct Part {
  int64_t count;

  HWY_INLINE Vec load_or(const float* from, Vec rest) const { return keep(load(from), rest); }
  HWY_INLINE Vec keep(Vec values, Vec rest) const { return hn::IfThenElse(hn::FirstN(kTag, count), values, rest); }

#if HWY_TARGET == HWY_AVX3
  HWY_INLINE Vec load(const float* from) const { return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, from); }
  HWY_INLINE void store(Vec values, float* to) const { hn::BlendedStore(values, hn::FirstN(kTag, count), kTag, to); }
#else
  // Elsewhere, a masked access may fault on the lanes that it leaves out.
  HWY_INLINE Vec load(const float* from) const {
    if (count == kLanes) return Whole::load(from);
#if HWY_TARGET == HWY_AVX2
    constexpr uintptr_t kPage = 4096;
    const uintptr_t last_byte = reinterpret_cast<uintptr_t>(from + count) - 1;
    if (HWY_LIKELY(last_byte % kPage < kPage - sizeof(Vec))) return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, from);
    const Vec high = hn::MaskedLoad(hn::Not(hn::FirstN(kTag, kLanes - count)), kTag, from + count - kLanes);
    const auto turned = hn::Iota(hn::RebindToSigned<Tag>(), 0) - hn::Set(hn::RebindToSigned<Tag>(), count);
    return Vec{_mm256_permutevar8x32_ps(high.raw, turned.raw)};
#else
    std::array<float, kLanes> lanes{};
    move(from, lanes.data());
    return Whole::load(lanes.data());
#endif
  }
  HWY_INLINE void store(Vec values, float* to) const {
    if (count == kLanes) return Whole::store(values, to);
    std::array<float, kLanes> lanes;
    Whole::store(values, lanes.data());
    move(lanes.data(), to);
  }

  // In pieces of constant size, since a call would make the caller spill its vectors.
  template <class T>
  HWY_INLINE void move(const T* from, T* to) const {
    RUNNEL_UNROLL for (int64_t piece = kLanes / 2; piece >= 1; piece /= 2) {
      const int64_t at = count & ~(2 * piece - 1);
      if ((count & piece) != 0) std::memcpy(to + at, from + at, piece * sizeof(T));
    }
  }
#endif
};

/// Calls `body(first, lanes)` for each vector of `count` elements, where `lanes` is a Whole or a Part.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) body(first, Whole{});
  if (first < count) body(first, Part{count - first});
}

/// If `x` is NaN, so is the result.
HWY_INLINE Vec at_least(Vec x, Vec low) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::Max(low, x);  // The instruction gives its second operand when either is NaN.
#else
  return hn::IfThenElse(x < low, low, x);
#endif
}

HWY_INLINE Vec at_most(Vec x, Vec high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::Min(high, x);
#else
  return hn::IfThenElse(x > high, high, x);
#endif
}

HWY_INLINE Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }

/// If either is NaN, so is the result.
HWY_INLINE Vec greater_of(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vec lesser_of(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

HWY_INLINE float sum_of_lanes(Vec x) { return hn::GetLane(hn::SumOfLanes(kTag, x)); }

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The ways to add four products of uint8 and int8 to each int32 lane. All are exact: none saturates on the way.
//
// Each has `left` and `right` to ready a vector of either kind, `add`, the registers that a readied vector takes, and
// an offset that it takes from each uint8. On x86, `add_pairs` adds two products of int16.
#if defined(RUNNEL_CPU_KERNELS_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_DOTS_INL_H
#undef RUNNEL_CPU_KERNELS_DOTS_INL_H
#else
#define RUNNEL_CPU_KERNELS_DOTS_INL_H
#endif

#include "cpu/kernels/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON

/// Through 16 bits: the even bytes, then the odd ones.
struct PlainDot {
  static constexpr int kRegistersEach = 2;
  static constexpr int kLeftOffset = 0;
  static constexpr hn::Repartition<int16_t, Tag> kSigned{};
  static constexpr hn::Repartition<uint16_t, Tag> kUnsigned{};

  struct Halves {
    hn::Vec<decltype(kSigned)> even;
    hn::Vec<decltype(kSigned)> odd;
  };

  static HWY_INLINE Halves left(Ints words) {
    return {hn::And(hn::BitCast(kSigned, words), hn::Set(kSigned, 0xFF)),
            hn::BitCast(kSigned, hn::ShiftRight<8>(hn::BitCast(kUnsigned, words)))};
  }

  static HWY_INLINE Halves right(Ints words) {
    const auto pairs = hn::BitCast(kSigned, words);
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
  }

#if HWY_TARGET == HWY_NEON
  static HWY_INLINE void add(Ints& sums, const Halves& a, const Halves& b) {
    sums.raw = vpadalq_s16(vpadalq_s16(sums.raw, (a.even * b.even).raw), (a.odd * b.odd).raw);
  }
#else
  static HWY_INLINE void add_pairs(Ints& sums, auto a, auto b) {
    Ints unused = sums;  // On x86 the first sums get all the products.
    sums = hn::ReorderWidenMulAccumulate(kIntTag, hn::BitCast(kSigned, a), hn::BitCast(kSigned, b), sums, unused);
    asm("" : "+v"(sums.raw));  // Or GCC gathers all the products first, and spills them.
  }

  static HWY_INLINE void add(Ints& sums, const Halves& a, const Halves& b) {
    add_pairs(sums, a.even, b.even);
    add_pairs(sums, a.odd, b.odd);
  }
#endif
};

/// The processor's own instruction. Assembly fixes its encoding, and spares the moves that GCC 12 adds to intrinsics.
struct NativeDot {
  static constexpr int kRegistersEach = 1;
  static constexpr int kLeftOffset = HWY_TARGET == HWY_NEON ? 128 : 0;  // Arm multiplies like signs.

  static HWY_INLINE Ints left(Ints words) {
    return kLeftOffset == 0 ? words : hn::Xor(words, splat_int(static_cast<int32_t>(0x80808080U)));
  }
  static HWY_INLINE Ints right(Ints words) { return words; }

  static HWY_INLINE void add(Ints& sums, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
#endif
  }

#if HWY_TARGET == HWY_AVX3
  static HWY_INLINE void add_pairs(Ints& sums, Ints a, Ints b) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  }
#elif HWY_TARGET == HWY_AVX2
  static HWY_INLINE void add_pairs(Ints& sums, Ints a, Ints b) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
  }
#endif
};

#else

struct PlainDot {
  static constexpr int kRegistersEach = 4;
  static constexpr int kLeftOffset = 0;
  using Bytes = std::array<Ints, 4>;

  static HWY_INLINE Bytes right(Ints words) {
    return {hn::ShiftRight<24>(hn::ShiftLeft<24>(words)), hn::ShiftRight<24>(hn::ShiftLeft<16>(words)),
            hn::ShiftRight<24>(hn::ShiftLeft<8>(words)), hn::ShiftRight<24>(words)};
  }

  static HWY_INLINE Bytes left(Ints words) {
    Bytes bytes = right(words);
    for (Ints& byte : bytes) byte = hn::And(byte, splat_int(0xFF));
    return bytes;
  }

  static HWY_INLINE void add(Ints& sums, const Bytes& a, const Bytes& b) {
    sums = sums + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
  }
};

using NativeDot = PlainDot;

#endif

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Vectors of integers, and codes on their way to and from memory.
#if defined(RUNNEL_CPU_KERNELS_CODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_CODES_INL_H
#undef RUNNEL_CPU_KERNELS_CODES_INL_H
#else
#define RUNNEL_CPU_KERNELS_CODES_INL_H
#endif

#include <bit>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<Tag>;
using Ints = hn::Vec<IntTag>;

inline constexpr IntTag kIntTag;

HWY_INLINE Ints splat_int(int32_t value) { return hn::Set(kIntTag, value); }
HWY_INLINE Ints as_ints(Vec bits) { return hn::BitCast(kIntTag, bits); }
HWY_INLINE Vec as_floats(Ints bits) { return hn::BitCast(kTag, bits); }
HWY_INLINE Vec to_floats(Ints values) { return hn::ConvertTo(kTag, values); }

HWY_INLINE Ints splat_word(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return splat_int(word);
}

HWY_INLINE Ints load_ints(const void* from, auto lanes) { return as_ints(lanes.load(static_cast<const float*>(from))); }
HWY_INLINE void store_ints(Ints values, void* to, auto lanes) {
  lanes.store(as_floats(values), static_cast<float*>(to));
}

/// Adding this to a number of magnitude below 2^22 rounds it, ties to even, and leaves it in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// Rounds numbers of steps to codes. NaN gives the lowest.
class Rounding {
 public:
  HWY_INLINE Rounding(Bounds steps, int32_t zero_point)
      : low_(splat(steps.low)),
        high_(splat(steps.high)),
        offset_(splat_int(zero_point - std::bit_cast<int32_t>(kRounder))) {}

  HWY_INLINE Vec steps(Vec x) const { return shifted(x) - splat(kRounder); }
  HWY_INLINE Ints codes(Vec x) const { return as_ints(shifted(x)) + offset_; }

 private:
  HWY_INLINE Vec shifted(Vec x) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    const Vec raised = hn::Max(x, low_);  // The instruction gives its second operand when either is NaN.
#else
    const Vec raised = hn::IfThenElse(x > low_, x, low_);
#endif
    return hn::Min(raised, high_) + splat(kRounder);
  }

  Vec low_;
  Vec high_;
  Ints offset_;
};

/// One code for each lane of a vector of floats.
template <class Code>
HWY_INLINE Ints load_codes(const Code* from, Whole /*lanes*/) {
  return hn::PromoteTo(kIntTag, hn::LoadU(hn::Rebind<Code, Tag>(), from));
}

#if HWY_TARGET == HWY_AVX3

template <class Code>
HWY_INLINE Ints load_codes(const Code* from, Part lanes) {
  const hn::Rebind<Code, Tag> codes;
  return hn::PromoteTo(kIntTag, hn::MaskedLoad(hn::FirstN(codes, lanes.count), codes, from));
}

// One instruction narrows and stores, where Highway would take four.
template <class Code>
HWY_INLINE void store_codes(Ints values, Code* to, Part lanes) {
  const __mmask16 mask = hn::FirstN(kIntTag, lanes.count).raw;
  if constexpr (sizeof(Code) == 1) _mm_mask_storeu_epi8(to, mask, _mm512_maskz_cvtepi32_epi8(mask, values.raw));
  if constexpr (sizeof(Code) == 2) _mm256_mask_storeu_epi16(to, mask, _mm512_maskz_cvtepi32_epi16(mask, values.raw));
}

template <class Code>
HWY_INLINE void store_codes(Ints values, Code* to, Whole /*lanes*/) {
  if constexpr (sizeof(Code) == 1) _mm_storeu_epi8(to, _mm512_maskz_cvtepi32_epi8(0xFFFF, values.raw));
  if constexpr (sizeof(Code) == 2) _mm256_storeu_epi16(to, _mm512_maskz_cvtepi32_epi16(0xFFFF, values.raw));
}

#else

template <class Code>
HWY_INLINE Ints load_codes(const Code* from, Part lanes) {
  if (lanes.count == kLanes) return load_codes(from, Whole{});
  std::array<Code, kLanes> codes{};
  lanes.move(from, codes.data());
  return load_codes(codes.data(), Whole{});
}

template <class Code>
HWY_INLINE void store_codes(Ints values, Code* to, Whole /*lanes*/) {
  const hn::Rebind<Code, Tag> codes;
  hn::StoreU(hn::DemoteTo(codes, values), codes, to);
}

template <class Code>
HWY_INLINE void store_codes(Ints values, Code* to, Part lanes) {
  if (lanes.count == kLanes) return store_codes(values, to, Whole{});
  std::array<Code, kLanes> codes;
  store_codes(values, codes.data(), Whole{});
  lanes.move(codes.data(), to);
}

#endif

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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

inline char lowest_code(Bounds steps, int32_t zero_point) {
  return static_cast<char>(static_cast<int32_t>(std::min(steps.low, steps.high)) + zero_point);
}

/// Rounds four vectors to uint8 codes at once, as `Rounding` would. They are `kRows` rows of equal length. On x86 the
/// packs saturate, and so do most of the clamping. They work within 128-bit blocks, which a permutation undoes.
class ByteRounding {
 public:
#if HWY_TARGET == HWY_AVX3
  HWY_INLINE ByteRounding(Bounds steps, int32_t zero_point)
      : high_(splat(steps.high)),
        zero_point_(_mm512_set1_epi16(static_cast<int16_t>(zero_point))),
        lowest_(_mm512_set1_epi8(lowest_code(steps, zero_point))) {}

  template <int kRows>
  HWY_INLINE void store(const Vec (&values)[4], CodeRows to, Extent extent) const {
    const auto rounded = [&](int i)
                             RUNNEL_INLINE { return _mm512_maskz_cvtps_epi32(0xFFFF, hn::Min(values[i], high_).raw); };
    const auto halves = [&](int i) RUNNEL_INLINE {
      return _mm512_adds_epi16(_mm512_packs_epi32(rounded(i), rounded(i + 1)), zero_point_);
    };
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i codes = _mm512_maskz_permutexvar_epi32(
        0xFFFF, order, _mm512_max_epu8(_mm512_packus_epi16(halves(0), halves(2)), lowest_));
    const uint64_t mask = ~uint64_t{0} >> (64 - extent.columns);
    if (kRows == 1) return _mm512_mask_storeu_epi8(to.data, mask, codes);
    if (to.stride == 64 / kRows && extent.columns == to.stride && extent.rows == kRows) {
      return _mm512_storeu_si512(to.data, codes);
    }
    if constexpr (kRows == 2) {
      _mm256_mask_storeu_epi8(to.data, mask, _mm512_maskz_extracti64x4_epi64(0xF, codes, 0));
      if (extent.rows > 1) _mm256_mask_storeu_epi8(to.row(1), mask, _mm512_maskz_extracti64x4_epi64(0xF, codes, 1));
    } else {
      _mm_mask_storeu_epi8(to.data, mask, _mm512_maskz_extracti32x4_epi32(0xF, codes, 0));
      if (extent.rows > 1) _mm_mask_storeu_epi8(to.row(1), mask, _mm512_maskz_extracti32x4_epi32(0xF, codes, 1));
      if (extent.rows > 2) _mm_mask_storeu_epi8(to.row(2), mask, _mm512_maskz_extracti32x4_epi32(0xF, codes, 2));
      if (extent.rows > 3) _mm_mask_storeu_epi8(to.row(3), mask, _mm512_maskz_extracti32x4_epi32(0xF, codes, 3));
    }
  }

 private:
  Vec high_;
  __m512i zero_point_;
  __m512i lowest_;
#elif HWY_TARGET == HWY_AVX2
  HWY_INLINE ByteRounding(Bounds steps, int32_t zero_point)
      : high_(splat(steps.high)),
        zero_point_(_mm256_set1_epi16(static_cast<int16_t>(zero_point))),
        lowest_(_mm256_set1_epi8(lowest_code(steps, zero_point))) {}

  template <int kRows>
  HWY_INLINE void store(const Vec (&values)[4], CodeRows to, Extent extent) const {
    const auto rounded = [&](int i) RUNNEL_INLINE { return _mm256_cvtps_epi32(hn::Min(values[i], high_).raw); };
    const auto halves = [&](int i) RUNNEL_INLINE {
      return _mm256_adds_epi16(_mm256_packs_epi32(rounded(i), rounded(i + 1)), zero_point_);
    };
    const __m256i codes = _mm256_permutevar8x32_epi32(
        _mm256_max_epu8(_mm256_packus_epi16(halves(0), halves(2)), lowest_), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    constexpr int64_t kRowBytes = sizeof(codes) / kRows;
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      if (r > 0 && r >= extent.rows) return;
      const __m128i half = r * kRowBytes < 16 ? _mm256_castsi256_si128(codes) : _mm256_extracti128_si256(codes, 1);
      store_first(r * kRowBytes % 16 == 0 ? half : _mm_unpackhi_epi64(half, half), to.row(r), extent.columns);
    }
  }

 private:
  /// Up to 16, since a panel is no wider.
  static HWY_INLINE void store_first(__m128i codes, uint8_t* to, int64_t count) {
    if (count == 16) return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), codes);
    auto rest = static_cast<uint64_t>(_mm_cvtsi128_si64(codes));
    if (count >= 8) {
      std::memcpy(to, &rest, 8);
      if (count == 8) return;
      rest = _mm_extract_epi64(codes, 1);
    }
    for (int64_t i = count & 8; i < count; ++i, rest >>= 8) to[i] = static_cast<uint8_t>(rest);
  }

  Vec high_;
  __m256i zero_point_;
  __m256i lowest_;
#else
  HWY_INLINE ByteRounding(Bounds steps, int32_t zero_point) : round_(steps, zero_point) {}

  template <int kRows>
  HWY_INLINE void store(const Vec (&values)[4], CodeRows to, Extent extent) const {
    constexpr int kVectors = 4 / kRows;
    RUNNEL_UNROLL for (int i = 0; i < 4; ++i) {
      const int64_t first = i % kVectors * kLanes;
      if (i / kVectors >= extent.rows || first >= extent.columns) continue;
      store_codes(round_.codes(values[i]), to.row(i / kVectors) + first,
                  Part{std::min(extent.columns - first, kLanes)});
    }
  }

 private:
  Rounding round_;
#endif
};

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

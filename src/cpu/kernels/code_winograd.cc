// The transforms of Winograd's convolution of codes. They keep to whole numbers, so the sums are exact. Inputs and
// weights stay within int16. The int32 sums may wrap on the way, and come right as long as the results fit.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/code_winograd.cc"
#include <hwy/foreach_target.h>

#include <bit>

#include "cpu/kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX2

constexpr hn::Repartition<int16_t, Tag> kHalfTag;
constexpr hn::RebindToSigned<Tag> kSumTag;
using Halves = hn::Vec<decltype(kHalfTag)>;
using Sums = hn::Vec<decltype(kSumTag)>;

template <int kPowerOfTwo, class V>
HWY_INLINE V times(V x) {
  return hn::ShiftLeft<std::countr_zero(unsigned{kPowerOfTwo})>(x);
}

/// Interpolation at 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kSize = 4;
  static constexpr unsigned kGain = 2;  // Of the outputs.
  static constexpr int kLevel = 2;      // What point 1 makes of inputs that are all 1. The others make 0.

  static HWY_INLINE void filter(const Halves* g, Halves* u) {
    u[0] = times<2>(g[0]);
    u[1] = g[0] + g[2] + g[1];
    u[2] = g[0] + g[2] - g[1];
    u[3] = times<2>(g[2]);
  }

  static HWY_INLINE void input(const Halves* d, Halves* v) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static HWY_INLINE void output(const Sums* m, Sums* y) {
    y[0] = m[0] + (m[1] + m[2]);
    y[1] = m[3] + (m[1] - m[2]);
  }
};

/// Interpolation at 0, 1, -1, 2, -2 and infinity. Inputs grow up to 10 times, and weights 12.
struct FourOutputs {
  static constexpr int kSize = 6;
  static constexpr unsigned kGain = 24;
  static constexpr int kLevel = -6;

  static HWY_INLINE void filter(const Halves* g, Halves* u) {
    const Halves six = hn::Set(kHalfTag, 6);
    u[0] = six * g[0];
    u[1] = hn::Neg(times<4>(g[0] + g[2] + g[1]));
    u[2] = hn::Neg(times<4>(g[0] + g[2] - g[1]));
    u[3] = g[0] + times<4>(g[2]) + times<2>(g[1]);
    u[4] = g[0] + times<4>(g[2]) - times<2>(g[1]);
    u[5] = six * g[2];
  }

  static HWY_INLINE void input(const Halves* d, Halves* v) {
    const auto at_pair = [](Halves even, Halves odd, Halves* pair) RUNNEL_INLINE {
      pair[0] = even + odd;
      pair[1] = even - odd;
    };
    v[0] = times<4>(d[0] - d[2]) + (d[4] - d[2]);
    at_pair(d[4] - times<4>(d[2]), d[3] - times<4>(d[1]), v + 1);
    at_pair(d[4] - d[2], times<2>(d[3] - d[1]), v + 3);
    v[5] = (d[5] - d[3]) - times<4>(d[3] - d[1]);
  }

  static HWY_INLINE void output(const Sums* m, Sums* y) {
    y[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
    y[1] = (m[1] - m[2]) + times<2>(m[3] - m[4]);
    y[2] = (m[1] + m[2]) + times<4>(m[3] + m[4]);
    y[3] = (m[1] - m[2]) + times<8>(m[3] - m[4]) + times<4>(m[5]);
  }
};

/// What undoes a multiplication by an odd number that has wrapped. Each round doubles the bits that are right.
constexpr uint32_t inverse_of(uint32_t odd) {
  uint32_t inverse = odd;
  while (odd * inverse != 1) inverse *= 2 - odd * inverse;
  return inverse;
}

template <class Down, class Across>
struct CodeTiles {
  template <class Scheme>
  using FilterPass = Pass<Halves, 3, Scheme::kSize, Scheme::filter>;
  template <class Scheme>
  using InputPass = Pass<Halves, Scheme::kSize, Scheme::kSize, Scheme::input>;
  template <class Scheme>
  using OutputPass = Pass<Sums, Scheme::kSize, Scheme::kSize - 2, Scheme::output>;

  static constexpr int64_t kGrain = CodeWinogradKernels::kChannelGrain;
  static constexpr int kColumns = Across::kSize - 2;
  static constexpr unsigned kGain = Down::kGain * Across::kGain;
  static constexpr int kSpentBits = std::countr_zero(kGain);

  static void transform_filters(RowsOf<const int32_t> by_tap, int64_t channels, Rows by_point) {
    const hn::Half<decltype(kHalfTag)> narrow;
    for (int64_t at = 0; at < channels; at += kGrain) {
      const auto part = [&](int tap, int64_t first)
                            RUNNEL_INLINE { return hn::DemoteTo(narrow, hn::LoadU(kSumTag, by_tap.row(tap) + first)); };
      transform_both_axes<FilterPass<Down>, FilterPass<Across>>(
          [&](int tap) RUNNEL_INLINE { return hn::Combine(kHalfTag, part(tap, at + kLanes), part(tap, at)); },
          [&](int i, Halves value) RUNNEL_INLINE { Whole::store(hn::BitCast(kTag, value), by_point.row(i) + at / 2); });
    }
  }

  static void transform_input(const uint8_t* const* pixels, int64_t channels, uint8_t zero_point, Rows by_point) {
    constexpr int kLevelPoint = Across::kSize + 1;  // In the others, the zero point cancels.
    const hn::Rebind<uint8_t, decltype(kHalfTag)> codes;
    const Halves level = hn::Set(kHalfTag, static_cast<int16_t>(Down::kLevel * Across::kLevel * zero_point));
    for (int64_t at = 0; at < channels; at += kGrain) {
      transform_both_axes<InputPass<Down>, InputPass<Across>>(
          [&](int i) RUNNEL_INLINE { return hn::PromoteTo(kHalfTag, hn::LoadU(codes, pixels[i] + at)); },
          [&](int i, Halves value) RUNNEL_INLINE {
            Whole::store(hn::BitCast(kTag, i == kLevelPoint ? value - level : value), by_point.row(i) + at / 2);
          });
    }
  }

  static void transform_output(ConstRows by_point, int64_t channels, RowsOf<int32_t> pixels, int64_t width) {
    constexpr auto kInverse = static_cast<int32_t>(inverse_of(kGain >> kSpentBits));
    for (int64_t at = 0; at < channels; at += kLanes) {
      transform_both_axes<OutputPass<Down>, OutputPass<Across>>(
          [&](int i) RUNNEL_INLINE { return hn::BitCast(kSumTag, Whole::load(by_point.row(i) + at)); },
          [&](int i, Sums value) RUNNEL_INLINE {
            if (kInverse != 1) value = value * hn::Set(kSumTag, kInverse);
            hn::StoreU(hn::ShiftRight<kSpentBits>(value), kSumTag,
                       pixels.row(i / kColumns * width + i % kColumns) + at);
          });
    }
  }

  static CodeWinogradKernels::Tiles kernels() {
    return {{Down::kSize - 2, kColumns}, kSpentBits, transform_filters, transform_input, transform_output};
  }
};

#endif

void add_code_winograd_kernels([[maybe_unused]] Kernels& kernels) {
#if HWY_TARGET == HWY_AVX2
  kernels.code_winograd.tiles = {CodeTiles<TwoOutputs, TwoOutputs>::kernels(),
                                 CodeTiles<TwoOutputs, FourOutputs>::kernels(),
                                 CodeTiles<FourOutputs, FourOutputs>::kernels()};
#endif
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_code_winograd_kernels)
}  // namespace runnel::cpu
#endif

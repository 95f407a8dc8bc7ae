// Depthwise convolution and pooling.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/window.cc"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

// Seven sums, the taps of one window row and an input fit in 16 registers, and seven divides the usual widths.
constexpr int kPixels = 7;

/// The input columns under a block of pixels. Only a block at the edge has to check them.
template <bool kAtEdge>
struct Columns {
  int64_t first;
  int64_t width;
  int64_t pixel_stride;

  HWY_INLINE bool has(int64_t column) const {
    return !kAtEdge || static_cast<uint64_t>(first + column) < static_cast<uint64_t>(width);
  }
  HWY_INLINE const float* in(const float* row, int64_t column) const { return row + (first + column) * pixel_stride; }
};

/// Each channel's own input.
struct OwnLanes {
  static constexpr bool kIsGrouped = false;

  explicit OwnLanes(const WindowRow& /*w*/) {}
  static HWY_INLINE auto pick(int64_t /*member*/) {
    return [](Vec x) RUNNEL_INLINE { return x; };
  }
};

/// For narrow groups: one member's input in all the lanes of its group. A product would leave most lanes idle.
struct GroupLanes {
  static constexpr bool kIsGrouped = true;
  using Integers = hn::RebindToSigned<Tag>;
  hn::Vec<Integers> firsts;

  explicit GroupLanes(const WindowRow& w)
      : firsts(hn::And(hn::Iota(Integers(), 0), hn::Set(Integers(), static_cast<int32_t>(-w.group_size)))) {}

  HWY_INLINE auto pick(int64_t member) const {
    const auto indices = hn::IndicesFromVec(kTag, firsts + hn::Set(Integers(), static_cast<int32_t>(member)));
    return [indices](Vec x) RUNNEL_INLINE { return hn::TableLookupLanes(x, indices); };
  }
};

enum class Combine : uint8_t { kWeighted, kSum, kMax };

template <Combine kCombine>
struct Combining {
  static constexpr float kStart = kCombine == Combine::kMax ? -HUGE_VALF : 0;

  static HWY_INLINE Vec weight(ConstRows taps, int64_t tap, auto lanes) {
    return kCombine == Combine::kWeighted ? lanes.load(taps.row(tap)) : zero();
  }

  static HWY_INLINE Vec combine(Vec sum, Vec x, Vec weight) {
    if constexpr (kCombine == Combine::kWeighted) return hn::MulAdd(x, weight, sum);
    return kCombine == Combine::kMax ? greater_of(sum, x) : sum + x;
  }
};

/// Adds one window row to the sums. With the taps and the stride known, each input is loaded once for all that use it.
template <Combine kCombine, int kTaps, int kStride>
struct FixedTaps : Combining<kCombine> {
  using Combining<kCombine>::weight;
  using Combining<kCombine>::combine;

  static HWY_INLINE void add_row(const WindowRow& /*w*/, const auto& columns, const float* row, ConstRows taps,
                                 auto lanes, const auto& pick, Vec (&sums)[kPixels]) {
    Vec weights[kTaps];
    RUNNEL_UNROLL for (int tap = 0; tap < kTaps; ++tap) weights[tap] = weight(taps, tap, lanes);
    RUNNEL_UNROLL for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column) {
      if (!columns.has(column)) continue;
      const Vec x = pick(in_register(lanes.load(columns.in(row, column))));
      RUNNEL_UNROLL for (int tap = column % kStride; tap < kTaps; tap += kStride) {
        const int pixel = (column - tap) / kStride;
        if (column >= tap && pixel < kPixels) sums[pixel] = combine(sums[pixel], x, weights[tap]);
      }
    }
  }
};

template <Combine kCombine>
struct AnyTaps : Combining<kCombine> {
  using Combining<kCombine>::weight;
  using Combining<kCombine>::combine;

  static HWY_INLINE void add_row(const WindowRow& w, const auto& columns, const float* row, ConstRows taps, auto lanes,
                                 const auto& pick, Vec (&sums)[kPixels]) {
    const int64_t step = w.stride * columns.pixel_stride;
    for (int64_t tap = 0; tap < w.taps; ++tap) {
      const Vec factor = weight(taps, tap, lanes);
      const float* from = columns.in(row, tap * w.dilation);
      RUNNEL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel, from += step) {
        keep_in_one_register(from);
        if (!columns.has(pixel * w.stride + tap * w.dilation)) continue;
        sums[pixel] = combine(sums[pixel], pick(lanes.load(from)), factor);
      }
    }
  }
};

template <class Taps, class Lanes, bool kAtEdge>
HWY_INLINE void slide_block(const WindowRow& w, int64_t first_pixel) {
  const Columns<kAtEdge> columns{w.first_input + first_pixel * w.stride, w.input_width, w.pixel_stride};
  const int64_t pixels = w.extent.rows - first_pixel;
  const ConstRows weights{w.weights, w.extent.columns};
  const Rows output = w.output.from(first_pixel);
  const Lanes sources(w);
  const int64_t members = Lanes::kIsGrouped ? w.group_size : 1;
  const Vec low = splat(w.bounds.low);
  const Vec high = splat(w.bounds.high);
  for_each_vector(w.extent.columns, [&](int64_t channel, auto lanes) RUNNEL_INLINE {
    const Vec start = w.bias != nullptr ? lanes.load(w.bias + channel) : splat(Taps::kStart);
    Vec sums[kPixels];
    RUNNEL_UNROLL for (Vec& sum : sums) sum = start;
    for (int64_t i = 0; i < w.row_count; ++i) {
      for (int64_t member = 0; member < members; ++member) {
        const ConstRows taps = weights.from((w.window_rows[i] * members + member) * w.taps, channel);
        Taps::add_row(w, columns, w.rows[i] + channel, taps, lanes, sources.pick(member), sums);
      }
    }
    RUNNEL_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      if (!kAtEdge || pixel < pixels) lanes.store(clamp(sums[pixel], low, high), output.row(pixel) + channel);
    }
  });
}

template <class Taps, class Lanes = OwnLanes>
void slide(const WindowRow& w) {
  const int64_t block_span = (kPixels - 1) * w.stride + (w.taps - 1) * w.dilation + 1;
  for (int64_t pixel = 0; pixel < w.extent.rows; pixel += kPixels) {
    const int64_t column = w.first_input + pixel * w.stride;
    const bool is_inside = column >= 0 && column + block_span <= w.input_width && pixel + kPixels <= w.extent.rows;
    is_inside ? slide_block<Taps, Lanes, false>(w, pixel) : slide_block<Taps, Lanes, true>(w, pixel);
  }
}

/// A kernel for one kind of row, without dilation.
struct Variant {
  int64_t taps;
  int64_t stride;
  void (*kernel)(const WindowRow&);
};

template <Combine kCombine, int kTaps, int kStride, class Lanes = OwnLanes>
constexpr Variant variant() {
  return {kTaps, kStride, slide<FixedTaps<kCombine, kTaps, kStride>, Lanes>};
}

void slide_best(const WindowRow& w, std::initializer_list<Variant> variants, void (*general)(const WindowRow&)) {
  for (const Variant& each : variants) {
    if (w.taps == each.taps && w.stride == each.stride && w.dilation == 1) return each.kernel(w);
  }
  general(w);
}

void depthwise(const WindowRow& w) {
  using enum Combine;
  if (w.group_size > 1) {
    return slide_best(w, {variant<kWeighted, 3, 1, GroupLanes>()}, slide<AnyTaps<kWeighted>, GroupLanes>);
  }
  slide_best(w,
             {variant<kWeighted, 3, 1>(), variant<kWeighted, 3, 2>(), variant<kWeighted, 5, 1>(),
              variant<kWeighted, 5, 2>(), variant<kWeighted, 7, 1>()},
             slide<AnyTaps<kWeighted>>);
}

template <Combine kCombine>
void pool(const WindowRow& w) {
  slide_best(w, {variant<kCombine, 2, 2>(), variant<kCombine, 3, 1>(), variant<kCombine, 3, 2>()},
             slide<AnyTaps<kCombine>>);
}

void add_window_kernels(Kernels& kernels) {
  kernels.depthwise = depthwise;
  kernels.max_pool = pool<Combine::kMax>;
  kernels.sum_pool = pool<Combine::kSum>;
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_window_kernels)
}  // namespace runnel::cpu
#endif

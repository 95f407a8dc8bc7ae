// The 3 x 3 depthwise convolution. Its nine weights stay in registers while it slides along several rows at once, so
// that each input is loaded about once. One row at a time would wait for the second-level cache.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/depthwise.cc"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostRows = kRegisters == 32 ? DepthwiseRows::kMostRows : 1;

/// Reads one vector of channels from the input rows, a column at a time. With std::array or std::exchange in it, GCC
/// keeps it in memory.
template <int kInputs>
class ColumnReader {
 public:
  HWY_INLINE ColumnReader(const DepthwiseRows& w, int64_t column, int64_t channel)
      : at_(column * w.input_stride + channel),
        step_(w.input_stride),
        top_(w.inputs[0], at_, step_),
        bottom_(w.inputs[kInputs - 1], at_, step_) {
    RUNNEL_UNROLL for (int i = 1; i + 1 < kInputs; ++i) inner_[i] = w.inputs[i];
  }

  HWY_INLINE void read(auto lanes, Vec (&column)[kInputs]) {
    column[0] = in_register(lanes.load(top_.next()));
    RUNNEL_UNROLL for (int i = 1; i + 1 < kInputs; ++i) column[i] = in_register(lanes.load(inner_[i] + at_));
    column[kInputs - 1] = in_register(lanes.load(bottom_.next()));
    at_ += step_;
    keep_in_one_register(at_);
  }

 private:
  /// In the padding, it stays on a vector of zeros.
  struct OuterRow {
    HWY_ALIGN static constexpr std::array<float, kLanes> kZeros{};
    const float* pixel;
    int64_t step;

    HWY_INLINE OuterRow(const float* row, int64_t at, int64_t stride)
        : pixel(row != nullptr ? row + at : kZeros.data()), step(row != nullptr ? stride : 0) {}
    HWY_INLINE const float* next() {
      pixel += step;
      return pixel - step;
    }
  };

  int64_t at_;
  int64_t step_;
  OuterRow top_;
  OuterRow bottom_;
  const float* inner_[kInputs]{};
};

template <int kRows, int kStride>
HWY_INLINE void slide_channels(const DepthwiseRows& w, int64_t first, int64_t end, int64_t channel, auto lanes) {
  constexpr int kInputs = (kRows - 1) * kStride + 3;
  Vec weights[9];
  RUNNEL_UNROLL for (int i = 0; i < 9; ++i) weights[i] = lanes.load(w.weights + i * w.extent.columns + channel);
  const Vec bias = w.bias != nullptr ? lanes.load(w.bias + channel) : zero();
  const Vec low = splat(w.bounds.low);
  const Vec high = splat(w.bounds.high);

  const int64_t first_column = w.first_input + first * kStride;
  ColumnReader<kInputs> reader(w, std::max<int64_t>(first_column, 0), channel);
  Vec column[kInputs];
  const auto add_column = [&](int row, int tap, Vec sum) RUNNEL_INLINE {
    RUNNEL_UNROLL for (int i = 0; i < 3; ++i) sum = hn::MulAdd(column[row * kStride + i], weights[3 * i + tap], sum);
    return sum;
  };

  // Each row's sums for this pixel, and at stride 1 for the next.
  Vec sums[kRows];
  Vec next[kRows];
  RUNNEL_UNROLL for (Vec& sum : sums) sum = bias;
  if (first_column >= 0) {
    reader.read(lanes, column);
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r] = add_column(r, 0, bias);
  }
  const auto add_middle = [&]() RUNNEL_INLINE {
    reader.read(lanes, column);
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      sums[r] = add_column(r, 1, sums[r]);
      if (kStride == 1) next[r] = add_column(r, 0, bias);
    }
  };
  add_middle();

  int64_t at = first * w.output_stride + channel;
  const auto store = [&](int r, Vec sum) RUNNEL_INLINE { lanes.store(clamp(sum, low, high), w.outputs[r] + at); };
  for (int64_t left = end - first - 1; left > 0; --left, at += w.output_stride) {
    reader.read(lanes, column);
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      store(r, add_column(r, 2, sums[r]));
      if (kStride == 1) sums[r] = add_column(r, 1, next[r]);
      (kStride == 1 ? next : sums)[r] = add_column(r, 0, bias);
    }
    if (kStride == 2) add_middle();
  }
  if (w.first_input + (end - 1) * kStride + 2 < w.input_width) {
    reader.read(lanes, column);
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r] = add_column(r, 2, sums[r]);
  }
  RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) store(r, sums[r]);
}

/// The pixels to take at a time, so that the lines that the channels share stay near. Where every line is shared, that
/// is no more than the sets of the cache that pixels so far apart fall into.
HWY_INLINE int64_t piece_for(int64_t pixel_floats) {
  constexpr int64_t kMost = 64;
  constexpr int64_t kWayFloats = 1024;
  if (kLanes >= 16) return kMost;
  return std::clamp<int64_t>(kWayFloats >> std::countr_zero(static_cast<uint64_t>(pixel_floats | kWayFloats)), 16,
                             kMost);
}

template <int kRows, int kStride>
void slide(const DepthwiseRows& given) {
  const DepthwiseRows w = given;  // A copy, which the stores cannot alias.
  const int64_t piece = piece_for(w.input_stride * kStride);
  for (int64_t first = 0; first < w.extent.rows; first += piece) {
    for_each_vector(w.extent.columns, [&](int64_t channel, auto lanes) RUNNEL_INLINE {
      slide_channels<kRows, kStride>(w, first, std::min(first + piece, w.extent.rows), channel, lanes);
    });
  }
}

constexpr bool kTakesBlocks = HWY_TARGET == HWY_AVX2;
constexpr int kBlockRows = 2;
constexpr int kBlockPixels = 4;

constexpr bool is_tap(int offset) { return offset >= 0 && offset < 3; }

/// At stride 1 with 16 registers, which have no room to slide along several rows. A block of pixels goes through all
/// the channels instead, holding 2 x 4 sums, one window row for each of its rows, and an input.
template <int kRows, bool kAtEdge>
HWY_INLINE void convolve_block(const DepthwiseRows& w, int64_t first) {
  const int64_t first_column = w.first_input + first;
  const int64_t channels = w.extent.columns;
  for_each_vector(channels, [&](int64_t channel, auto lanes) RUNNEL_INLINE {
    Vec sums[kRows][kBlockPixels];
    const Vec bias = w.bias != nullptr ? lanes.load(w.bias + channel) : zero();
    RUNNEL_UNROLL for (auto& row : sums) { RUNNEL_UNROLL for (Vec& sum : row) sum = bias; }
    const int64_t start = first_column * w.input_stride + channel;
    RUNNEL_UNROLL for (int y = 0; y < kRows + 2; ++y) {
      if ((y == 0 || y == kRows + 1) && w.inputs[y] == nullptr) continue;
      Vec weights[kRows][3]{};
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
        if (!is_tap(y - r)) continue;
        const float* tap = w.weights + channel + (y - r) * 3 * channels;
        keep_in_one_register(tap);
        RUNNEL_UNROLL for (int t = 0; t < 3; ++t) weights[r][t] = in_register(lanes.load(tap + t * channels));
      }
      const float* pixel = w.inputs[y] + start;
      RUNNEL_UNROLL for (int x = 0; x < kBlockPixels + 2; ++x, pixel += w.input_stride) {
        keep_in_one_register(pixel);
        if (kAtEdge && static_cast<uint64_t>(first_column + x) >= static_cast<uint64_t>(w.input_width)) continue;
        const Vec input = in_register(lanes.load(pixel));
        RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
          RUNNEL_UNROLL for (int p = 0; p < kBlockPixels; ++p) {
            if (is_tap(y - r) && is_tap(x - p)) sums[r][p] = hn::MulAdd(input, weights[r][x - p], sums[r][p]);
          }
        }
      }
    }
    const Vec low = splat(w.bounds.low);
    const Vec high = splat(w.bounds.high);
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      float* pixel = w.outputs[r] + first * w.output_stride + channel;
      RUNNEL_UNROLL for (int p = 0; p < kBlockPixels; ++p, pixel += w.output_stride) {
        keep_in_one_register(pixel);
        if (!kAtEdge || first + p < w.extent.rows) lanes.store(clamp(sums[r][p], low, high), pixel);
      }
    }
  });
}

template <int kRows>
void convolve_blocks(const DepthwiseRows& given) {
  const DepthwiseRows w = given;  // A copy, which the stores cannot alias.
  for (int64_t first = 0; first < w.extent.rows; first += kBlockPixels) {
    const int64_t column = w.first_input + first;
    const bool is_inside =
        column >= 0 && column + kBlockPixels + 2 <= w.input_width && first + kBlockPixels <= w.extent.rows;
    is_inside ? convolve_block<kRows, false>(w, first) : convolve_block<kRows, true>(w, first);
  }
}

template <int kStride, size_t... kIndex>
constexpr auto all_heights(std::index_sequence<kIndex...> /*rows*/) {
  return std::array{slide<kIndex + 1, kStride>...};
}

void depthwise_3x3(const DepthwiseRows& w) {
  constexpr auto kHeights = std::make_index_sequence<kMostRows>();
  if (w.stride == 2) return all_heights<2>(kHeights)[w.row_count - 1](w);
  if (!kTakesBlocks) return all_heights<1>(kHeights)[w.row_count - 1](w);
  w.row_count == kBlockRows ? convolve_blocks<kBlockRows>(w) : convolve_blocks<1>(w);
}

void add_depthwise_kernels(Kernels& kernels) {
  kernels.depthwise_3x3 = depthwise_3x3;
  kernels.depthwise_rows = {kTakesBlocks ? kBlockRows : kMostRows, kMostRows};
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_depthwise_kernels)
}  // namespace runnel::cpu
#endif

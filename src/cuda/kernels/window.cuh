// Windows that slide over channels-last images.
#pragma once

#include "common.cuh"

/// The planner writes the attributes as literals, so that loops over taps unroll.
struct WindowAxis {
  int input;
  Divisor output;
  int pad_before;
  int pad_after;
  int size;
  int stride;
  int dilation;
};

/// With no axes, each pixel is its own window.
template <int kRank>
struct Window {
  WindowAxis axes[kRank > 0 ? kRank : 1];

  /// A position in the image, or a distance between two. Pixels count across the batch.
  struct Point {
    int pixel;
    int along[kRank > 0 ? kRank : 1];
  };

  INLINE int taps() const {
    int count = 1;
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) count *= axes[axis].size;
    return count;
  }

  /// The first tap of the window that makes an output pixel.
  INLINE Point corner(int pixel) const {
    Point point;
#pragma unroll
    for (int axis = kRank - 1; axis >= 0; --axis) {
      point.along[axis] = pixel % axes[axis].output * axes[axis].stride - axes[axis].pad_before;
      pixel = pixel / axes[axis].output;
    }
    return located(point, pixel);
  }

  /// From a window's corner to one of its taps.
  INLINE Point tap(uint32 index) const {
    Point point;
#pragma unroll
    for (int axis = kRank - 1; axis >= 0; --axis) {
      point.along[axis] = index % axes[axis].size * axes[axis].dilation;
      index /= axes[axis].size;
    }
    return located(point, 0);
  }

  INLINE bool is_inside(const Point& corner, const Point& tap, bool with_padding = false) const {
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) {
      const uint32 before = with_padding ? axes[axis].pad_before : 0;
      const uint32 after = with_padding ? axes[axis].pad_after : 0;
      inside &= before + corner.along[axis] + tap.along[axis] < before + axes[axis].input + after;
    }
    return inside;
  }

  INLINE Point located(Point point, uint32 image) const {
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) image = image * axes[axis].input + point.along[axis];
    point.pixel = image;
    return point;
  }
};

enum PoolKind { kMax, kMean, kMeanWithPadding, kSum };

// Taps outside the image load its first pixel and drop it, because loads without branches overlap.

template <int kWidth, PoolKind kKind, int kRank, class Image>
INLINE Vec<float, kWidth> pool(int i, Divisor channels, Window<kRank> window, Image image) {
  const auto corner = window.corner(i / channels);
  auto totals = splat<kWidth>(kKind == kMax ? -INFINITY : 0.F);
  int count = 0;
#pragma unroll 9
  for (int index = 0; index < window.taps(); ++index) {
    const auto tap = window.tap(index);
    const bool inside = window.is_inside(corner, tap);
    count += window.is_inside(corner, tap, kKind == kMeanWithPadding);
    const auto add = [&](float total, float x) {
      return !inside ? total : (kKind == kMax ? greater(x, total) : total + x);
    };
    totals = apply(add, totals, image((inside ? corner.pixel + tap.pixel : 0) * channels.value + i % channels));
  }
  if (kKind == kMax || kKind == kSum) return totals;
  return apply([&](float total) { return total / count; }, totals);
}

/// The filters are [taps, channels].
template <int kWidth, int kRank, class Image, class Filters>
INLINE Vec<float, kWidth> depthwise(int i, Divisor channels, Window<kRank> window, Image image, Filters filters) {
  const auto corner = window.corner(i / channels);
  const int channel = i % channels;
  auto sums = splat<kWidth>(0.F);
#pragma unroll 25
  for (int index = 0; index < window.taps(); ++index) {
    const auto tap = window.tap(index);
    const bool inside = window.is_inside(corner, tap);
    const auto add = [&](float sum, float x, float weight) { return inside ? sum + x * weight : sum; };
    sums = apply(add, sums, image((inside ? corner.pixel + tap.pixel : 0) * channels.value + channel),
                 filters(index * channels.value + channel));
  }
  return sums;
}

/// Sums the patches that cover a pixel. Here the window's `input` is the grid of patches.
template <int kWidth, int kRank, class Patches>
INLINE Vec<float, kWidth> overlap_add(int i, Divisor channels, Window<kRank> window, Patches patches) {
  auto sums = splat<kWidth>(0.F);
  for (int index = 0; index < window.taps(); ++index) {
    auto source = window.tap(index);
    int pixel = i / channels;
    bool covers = true;
#pragma unroll
    for (int axis = kRank - 1; axis >= 0; --axis) {
      const WindowAxis& along = window.axes[axis];
      const int distance = pixel % along.output + along.pad_before - source.along[axis];
      source.along[axis] = distance / along.stride;
      covers &= distance >= 0 && distance % along.stride == 0 && source.along[axis] < along.input;
      pixel = pixel / along.output;
    }
    if (!covers) continue;
    const int patch = window.located(source, pixel).pixel;
    sums = apply(Plus(), sums, patches((patch * window.taps() + index) * channels.value + i % channels));
  }
  return sums;
}

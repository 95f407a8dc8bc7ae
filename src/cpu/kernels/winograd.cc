// The transforms of Winograd's convolution for three taps, along one axis of a tile or both.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

/// Two outputs from four products: interpolation at 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kSize = 4;

  static HWY_INLINE void filter(const Vec* g, Vec* u) {
    const Vec half = splat(0.5F);
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * half;
    u[2] = (g[0] + g[2] - g[1]) * half;
    u[3] = g[2];
  }

  static HWY_INLINE void recover(const Vec* u, Vec* g) {
    g[0] = u[0];
    g[1] = u[1] - u[2];
    g[2] = u[3];
  }

  static HWY_INLINE void input(const Vec* d, Vec* v) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static HWY_INLINE void output(const Vec* m, Vec* y) {
    y[0] = m[0] + (m[1] + m[2]);
    y[1] = m[3] + (m[1] - m[2]);
  }
};

/// Four outputs from six products: interpolation at 0, a, -a, b, -b and infinity. With a * b near 1, rounding errors
/// are several times smaller than with the textbook's 1 and 2, and every power of these is exact in float32.
struct FourOutputs {
  static constexpr int kSize = 6;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static HWY_INLINE void filter(const Vec* g, Vec* u) {
    const auto at_pair = [&](float point, float other_squared, Vec* pair) RUNNEL_INLINE {
      const Vec divisor = splat(2 * point * point * (point * point - other_squared));
      const Vec even = hn::MulAdd(splat(point * point), g[2], g[0]);
      pair[0] = hn::MulAdd(splat(point), g[1], even) / divisor;
      pair[1] = hn::NegMulAdd(splat(point), g[1], even) / divisor;
    };
    u[0] = g[0] / splat(kA2 * kB2);
    at_pair(kA, kB2, u + 1);
    at_pair(kB, kA2, u + 3);
    u[5] = g[2];
  }

  static HWY_INLINE void recover(const Vec* u, Vec* g) {
    g[0] = u[0] * splat(kA2 * kB2);
    g[1] = (u[1] - u[2]) * splat(kA * (kA2 - kB2));
    g[2] = u[5];
  }

  static HWY_INLINE void input(const Vec* d, Vec* v) {
    const auto at_pair = [&](float point, float other_squared, Vec* pair) RUNNEL_INLINE {
      const Vec even = hn::NegMulAdd(splat(other_squared), d[2], d[4]);
      const Vec odd = hn::NegMulAdd(splat(other_squared), d[1], d[3]);
      pair[0] = hn::MulAdd(splat(point), odd, even);
      pair[1] = hn::NegMulAdd(splat(point), odd, even);
    };
    v[0] = hn::MulAdd(splat(kA2 * kB2), d[0], hn::NegMulAdd(splat(kA2 + kB2), d[2], d[4]));
    at_pair(kA, kB2, v + 1);
    at_pair(kB, kA2, v + 3);
    v[5] = hn::MulAdd(splat(kA2 * kB2), d[1], hn::NegMulAdd(splat(kA2 + kB2), d[3], d[5]));
  }

  static HWY_INLINE void output(const Vec* m, Vec* y) {
    const Vec even_a = m[1] + m[2];
    const Vec odd_a = m[1] - m[2];
    const Vec even_b = m[3] + m[4];
    const Vec odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = hn::MulAdd(splat(kA), odd_a, splat(kB) * odd_b);
    y[2] = hn::MulAdd(splat(kA2), even_a, splat(kB2) * even_b);
    y[3] = hn::MulAdd(splat(kA2 * kA), odd_a, hn::MulAdd(splat(kB2 * kB), odd_b, m[5]));
  }
};

using Transform = void (*)(const Vec* from, Vec* to);

template <int kAxes, int kFrom, int kTo, Transform kTransform, class Load, class Store>
HWY_INLINE void transform(const Load& load, const Store& store) {
  using Along = Pass<Vec, kFrom, kTo, kTransform>;
  if constexpr (kAxes == 2) return transform_both_axes<Along, Along>(load, store);
  Vec before[kFrom];
  Vec after[kTo];
  RUNNEL_UNROLL for (int i = 0; i < kFrom; ++i) before[i] = load(i);
  kTransform(before, after);
  RUNNEL_UNROLL for (int i = 0; i < kTo; ++i) store(i, after[i]);
}

/// Transformed values always have room for whole vectors.
template <int kAxes, int kFrom, int kTo, Transform kTransform>
void transform_runs(const float* const* runs, int64_t count, Rows to) {
  for_each_vector(count, [&](int64_t at, auto lanes) RUNNEL_INLINE {
    float* first = to.data + at;
    transform<kAxes, kFrom, kTo, kTransform>([&](int i) RUNNEL_INLINE { return lanes.load(runs[i] + at); },
                                             [&](int i, Vec value)
                                                 RUNNEL_INLINE { Whole::store(value, first + i * to.stride); });
  });
}

template <int kAxes, class Scheme>
void transform_input(const WinogradTile& tile) {
  transform_runs<kAxes, Scheme::kSize, Scheme::kSize, Scheme::input>(tile.pixels.data(), tile.channels,
                                                                     {tile.transformed, tile.spacing});
}

template <int kAxes, class Scheme>
void transform_output(const WinogradTile& tile) {
  const int64_t spacing = tile.spacing;
  const Vec low = splat(tile.bounds.low);
  const Vec high = splat(tile.bounds.high);
  for_each_vector(tile.channels, [&](int64_t channel, auto lanes) RUNNEL_INLINE {
    const float* transformed = tile.transformed + channel;
    const Vec bias = tile.bias != nullptr ? lanes.load(tile.bias + channel) : zero();
    transform<kAxes, Scheme::kSize, Scheme::kSize - 2, Scheme::output>(
        [&](int i) RUNNEL_INLINE { return Whole::load(transformed + i * spacing); },
        [&](int i, Vec value) RUNNEL_INLINE {
          if (tile.pixels[i] == nullptr) return;
          if (tile.addends[i] != nullptr) value += lanes.load(tile.addends[i] + channel);
          lanes.store(clamp(value + bias, low, high), tile.pixels[i] + channel);
        });
  });
}

template <int kAxes, class Scheme>
constexpr WinogradKernels kernels_of() {
  constexpr int kSize = Scheme::kSize;
  return {kSize - 2, transform_runs<kAxes, 3, kSize, Scheme::filter>, transform_runs<kAxes, kSize, 3, Scheme::recover>,
          transform_input<kAxes, Scheme>, transform_output<kAxes, Scheme>};
}

void add_winograd_kernels(Kernels& kernels) {
  kernels.winograd = {kernels_of<2, TwoOutputs>(), kernels_of<2, FourOutputs>(), kernels_of<1, FourOutputs>()};
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_winograd_kernels)
}  // namespace runnel::cpu
#endif

// Copying, transposing and resampling.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/movement.cc"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

void copy(ConstRows from, Rows to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    for_each_vector(extent.columns, [&](int64_t i, auto lanes)
                                        RUNNEL_INLINE { lanes.store(lanes.load(from.row(row) + i), to.row(row) + i); });
  }
}

void transpose_plainly(ConstRows from, Rows to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t column = 0; column < extent.columns; ++column) {
      std::memcpy(to.row(column) + row, from.row(row) + column, sizeof(float));
    }
  }
}

#if HWY_TARGET == HWY_SCALAR
void transpose(ConstRows from, Rows to, Extent extent) { transpose_plainly(from, to, extent); }
#else
HWY_INLINE void transpose_4x4(ConstRows from, Rows to) {
  const hn::FixedTag<float, 4> four;
  hn::Vec<decltype(four)> rows[4];
  RUNNEL_UNROLL for (int r = 0; r < 4; ++r) rows[r] = hn::LoadU(four, from.row(r));
  const auto low_even = hn::InterleaveLower(four, rows[0], rows[2]);
  const auto low_odd = hn::InterleaveLower(four, rows[1], rows[3]);
  const auto high_even = hn::InterleaveUpper(four, rows[0], rows[2]);
  const auto high_odd = hn::InterleaveUpper(four, rows[1], rows[3]);
  hn::StoreU(hn::InterleaveLower(four, low_even, low_odd), four, to.row(0));
  hn::StoreU(hn::InterleaveUpper(four, low_even, low_odd), four, to.row(1));
  hn::StoreU(hn::InterleaveLower(four, high_even, high_odd), four, to.row(2));
  hn::StoreU(hn::InterleaveUpper(four, high_even, high_odd), four, to.row(3));
}

/// A few planes to pixels, as in the colours of an image or a shuffle of channels.
template <int kRows>
void interleave(ConstRows from, float* to, int64_t count) {
  const auto weave = [&](int64_t i) RUNNEL_INLINE {
    const auto plane = [&](int row) RUNNEL_INLINE { return Whole::load(from.row(row) + i); };
    if constexpr (kRows == 2) hn::StoreInterleaved2(plane(0), plane(1), kTag, to + kRows * i);
    if constexpr (kRows == 3) hn::StoreInterleaved3(plane(0), plane(1), plane(2), kTag, to + kRows * i);
  };
  if (count < kLanes) return transpose_plainly(from, {to, kRows}, {kRows, count});
  for (int64_t i = 0; i < count; i += kLanes) weave(std::min(i, count - kLanes));  // The last overlaps the one before.
}

void transpose(ConstRows from, Rows to, Extent extent) {
  if (extent.rows == 2 && to.stride == 2) return interleave<2>(from, to.data, extent.columns);
  if (extent.rows == 3 && to.stride == 3) return interleave<3>(from, to.data, extent.columns);
  constexpr int64_t kBand = 16;  // Rows that fill a cache line of the result.
  const Extent whole{extent.rows / 4 * 4, extent.columns / 4 * 4};
  for (int64_t band = 0; band < whole.rows; band += kBand) {
    for (int64_t column = 0; column < whole.columns; column += 4) {
      for (int64_t row = band; row < std::min(band + kBand, whole.rows); row += 4) {
        transpose_4x4(from.from(row, column), to.from(column, row));
      }
    }
  }
  transpose_plainly(from.from(0, whole.columns), to.from(whole.columns), {whole.rows, extent.columns - whole.columns});
  transpose_plainly(from.from(whole.rows), to.from(0, whole.rows), {extent.rows - whole.rows, extent.columns});
}
#endif

void copy_every_other(ConstRows from, Rows to, Extent extent) {
  // Vectors stop short of the last element, since what follows it may not be there to read.
  const int64_t count = extent.columns - 1;
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t i = 0; i < count && count >= kLanes; i += kLanes) {
      const int64_t first = std::min(i, count - kLanes);
      Vec even;
      Vec odd;
      hn::LoadInterleaved2(kTag, from.row(row) + 2 * first, even, odd);
      Whole::store(even, to.row(row) + first);
    }
    for (int64_t i = count >= kLanes ? count : 0; i <= count; ++i)
      std::memcpy(to.row(row) + i, from.row(row) + 2 * i, sizeof(float));
  }
}

/// Runs of one element, as in a channels-first image. With no `kTaps`, they are counted at run time.
template <int kTaps>
void blend_elements(const Blend p) {
  const int64_t taps = kTaps != 0 ? kTaps : p.taps;
  for (int64_t run = 0; run < p.extent.rows; ++run) {
    float sum = -0.0F;
    for (int64_t tap = run * taps; tap < (run + 1) * taps; ++tap) {
      if (kTaps == 1 || p.weights[tap] != 0) sum += p.weights[tap] * p.input[p.offsets[tap]];
    }
    *p.output.row(run) = sum;
  }
}

void blend(const Blend& given) {
  const Blend p = given;  // A copy, which the stores cannot alias.
  if (p.extent.columns == 1)
    return p.taps == 1 ? blend_elements<1>(p) : (p.taps == 2 ? blend_elements<2>(p) : blend_elements<0>(p));
  for (int64_t run = 0; run < p.extent.rows; ++run) {
    const int64_t* offsets = p.offsets + run * p.taps;
    const float* weights = p.weights + run * p.taps;

    for_each_vector(p.extent.columns, [&](int64_t i, auto lanes) RUNNEL_INLINE {
      Vec sum = splat(-0.0F);  // Which, unlike 0, changes nothing that it is added to.
      for (int64_t tap = 0; tap < p.taps; ++tap) {
        if (weights[tap] != 0) sum = hn::MulAdd(splat(weights[tap]), lanes.load(p.input + offsets[tap] + i), sum);
      }
      lanes.store(sum, p.output.row(run) + i);
    });
  }
}

void add_movement_kernels(Kernels& kernels) {
  kernels.copy = copy;
  kernels.copy_every_other = copy_every_other;
  kernels.transpose = transpose;
  kernels.blend = blend;
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_movement_kernels)
}  // namespace runnel::cpu
#endif

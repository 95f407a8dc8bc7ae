// Copying, transposing and resampling.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/movement.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

void copy(ConstRows from, Rows to, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    for_each_vector(extent.columns, [&](int64_t i, auto lanes)
                                        RUNNEL_INLINE { lanes.store(lanes.load(from.row(row) + i), to.row(row) + i); });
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
  if (p.extent.columns == 1) {
    return p.taps == 1 ? blend_elements<1>(p) : (p.taps == 2 ? blend_elements<2>(p) : blend_elements<0>(p));
  }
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

void blend_near(const NearBlend& given) {
  const NearBlend p = given;  // A copy, which the stores cannot alias.
  for_each_vector(p.output_count, [&](int64_t i, auto lanes) RUNNEL_INLINE {
    const int64_t first = p.firsts[i / kLanes];
    const Vec inputs = Part{std::min(p.input_count - first, kLanes)}.load(p.input + first);
    Vec sum = splat(-0.0F);
    for (int64_t at = i * p.taps; at < (i + kLanes) * p.taps; at += kLanes) {
      const Vec weights = Whole::load(p.weights + at);
      const Vec x = hn::TableLookupLanes(inputs, hn::SetTableIndices(kTag, p.lanes + at));
      sum = hn::IfThenElse(weights == zero(), sum, hn::MulAdd(weights, x, sum));
    }
    lanes.store(sum, p.output + i);
  });
}

void add_movement_kernels(Kernels& kernels) {
  kernels.copy = copy;
  kernels.transpose = transpose<float>;
  kernels.blend = blend;
  kernels.blend_near = blend_near;
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_movement_kernels)
}  // namespace runnel::cpu
#endif

// The least and the largest lane of a vector. Highway's emulated vectors would make an infinite one finite.
#if defined(RUNNEL_CPU_KERNELS_EXTREMES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_EXTREMES_INL_H
#undef RUNNEL_CPU_KERNELS_EXTREMES_INL_H
#else
#define RUNNEL_CPU_KERNELS_EXTREMES_INL_H
#endif

#include <algorithm>

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_EMU128
HWY_INLINE float min_of_lanes(Vec x) { return std::ranges::min(x.raw); }
HWY_INLINE float max_of_lanes(Vec x) { return std::ranges::max(x.raw); }
#else
HWY_INLINE float min_of_lanes(Vec x) { return hn::GetLane(hn::MinOfLanes(kTag, x)); }
HWY_INLINE float max_of_lanes(Vec x) { return hn::GetLane(hn::MaxOfLanes(kTag, x)); }
#endif

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

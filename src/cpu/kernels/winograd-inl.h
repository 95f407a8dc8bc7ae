// What Winograd's transforms of floats and of codes share.
#if defined(RUNNEL_CPU_KERNELS_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_WINOGRAD_INL_H
#undef RUNNEL_CPU_KERNELS_WINOGRAD_INL_H
#else
#define RUNNEL_CPU_KERNELS_WINOGRAD_INL_H
#endif

#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

/// A transform along one axis, from `kFrom` vectors to `kTo`.
template <class V, int kInputs, int kOutputs, void (*kTransform)(const V*, V*)>
struct Pass {
  using Vector = V;
  static constexpr int kFrom = kInputs;
  static constexpr int kTo = kOutputs;

  static HWY_INLINE void apply(const V* from, V* to) { kTransform(from, to); }
};

/// Goes down each column of a tile, and then along each row. Places count row by row.
template <class Down, class Across, class Load, class Store>
HWY_INLINE void transform_both_axes(const Load& load, const Store& store) {
  using V = typename Down::Vector;
  V halfway[Down::kTo][Across::kFrom];
  RUNNEL_UNROLL for (int column = 0; column < Across::kFrom; ++column) {
    V before[Down::kFrom];
    V after[Down::kTo];
    RUNNEL_UNROLL for (int row = 0; row < Down::kFrom; ++row) before[row] = load(row * Across::kFrom + column);
    Down::apply(before, after);
    RUNNEL_UNROLL for (int row = 0; row < Down::kTo; ++row) halfway[row][column] = after[row];
  }
  RUNNEL_UNROLL for (int row = 0; row < Down::kTo; ++row) {
    V after[Across::kTo];
    Across::apply(halfway[row], after);
    RUNNEL_UNROLL for (int column = 0; column < Across::kTo; ++column) store(row * Across::kTo + column, after[column]);
  }
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Casts between the common types.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/conversion.cc"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "base/convert.h"
#include "cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

/// The compiler vectorizes these for each instruction set.
template <class From, class To>
void convert_all(const void* from, void* to, int64_t count) {
  using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;  // A caller's true may be any byte.
  const auto* __restrict source = static_cast<const Stored*>(from);
  auto* __restrict target = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) {
    const bool is_truth = std::is_same_v<From, bool> || std::is_same_v<To, bool>;
    target[i] = is_truth ? static_cast<To>(source[i] != 0) : convert<To>(source[i]);
  }
}

template <class... Types>
struct AllPairs {
  template <class From>
  static Kernels::Convert from_one(DType to) {
    Kernels::Convert found = nullptr;
    ((found = to == kDTypeOf<Types> ? convert_all<From, Types> : found), ...);
    return found;
  }

  static Kernels::Convert find(DType from, DType to) {
    Kernels::Convert found = nullptr;
    ((found = from == kDTypeOf<Types> ? from_one<Types>(to) : found), ...);
    return found;
  }
};

// Only where the processor converts: Highway's emulation does not keep infinities.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
constexpr hn::Rebind<hwy::float16_t, Tag> kHalves;

/// The last few elements go through a padded copy.
template <class From, class To, auto kConvertVector>
void convert_vectors(const void* from, void* to, int64_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  const int64_t whole = count / kLanes * kLanes;
  for (int64_t i = 0; i < whole; i += kLanes) kConvertVector(source + i, target + i);
  std::array<From, kLanes> rest{};
  std::array<To, kLanes> converted{};
  std::copy(source + whole, source + count, rest.begin());
  kConvertVector(rest.data(), converted.data());
  std::copy_n(converted.begin(), count - whole, target + whole);
}

HWY_INLINE void widen_halves(const hwy::float16_t* from, float* to) {
  Whole::store(hn::PromoteTo(kTag, hn::LoadU(kHalves, from)), to);
}
HWY_INLINE void narrow_floats(const float* from, hwy::float16_t* to) {
  hn::StoreU(hn::DemoteTo(kHalves, Whole::load(from)), kHalves, to);
}

Kernels::Convert half_converter(DType from, DType to) {
  if (from == DType::kFloat16 && to == DType::kFloat32) return convert_vectors<hwy::float16_t, float, widen_halves>;
  return from == DType::kFloat32 && to == DType::kFloat16 ? convert_vectors<float, hwy::float16_t, narrow_floats>
                                                          : nullptr;
}
#else
Kernels::Convert half_converter(DType /*from*/, DType /*to*/) { return nullptr; }
#endif

Kernels::Convert converter(DType from, DType to) {
  const Kernels::Convert native = AllPairs<bool, uint8_t, int32_t, int64_t, float>::find(from, to);
  return native != nullptr ? native : half_converter(from, to);
}

void add_conversion_kernels(Kernels& kernels) { kernels.converter = converter; }

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_conversion_kernels)
}  // namespace runnel::cpu
#endif

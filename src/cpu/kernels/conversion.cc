// Casts between the common types.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/conversion.cc"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <bit>

#include "base/convert.h"
#include "cpu/kernels/typed/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

using typed::HWY_NAMESPACE::cover_indices;
using typed::HWY_NAMESPACE::for_type;
using typed::HWY_NAMESPACE::kLanesOf;
using typed::HWY_NAMESPACE::one_by_one;
using typed::HWY_NAMESPACE::Ring;
using typed::HWY_NAMESPACE::Stored;

/// By way of the type `Through`.
template <class From, class Through, class To>
HWY_NOINLINE void convert_all(const void* __restrict from, void* __restrict to, int64_t count) {
  cover_indices<std::max(kLanesOf<From>, kLanesOf<To>)>(count, [=](int64_t i) RUNNEL_INLINE {
    Stored<From> value = static_cast<const Stored<From>*>(from)[i];
    if constexpr (std::is_same_v<From, bool>) value = std::min<uint8_t>(value, 1);
    static_cast<Stored<To>*>(to)[i] = static_cast<Stored<To>>(static_cast<Through>(value));
  });
}

/// Vectors convert only the floats that an int32 holds, which are nearly all that are ever cast.
template <class From, class To>
void truncate_all(const void* from, void* to, int64_t count) {
  using Bits = hwy::UnsignedFromSize<sizeof(From)>;
  constexpr int64_t kBlock = 1024;
  for (int64_t first = 0; first < count; first += kBlock) {
    const From* source = static_cast<const From*>(from) + first;
    To* target = static_cast<To*>(to) + first;
    const int64_t length = std::min(kBlock, count - first);
    Bits largest = 0;  // Magnitudes have the order of their bits, with NaN last.
    for (int64_t i = 0; i < length; ++i) largest = std::max(largest, std::bit_cast<Bits>(std::abs(source[i])));
    if (std::bit_cast<From>(largest) < 0x1p31) {
      convert_all<From, int32_t, Ring<To>>(source, target, length);
    } else {
      one_by_one(0, length, [=](int64_t i) RUNNEL_INLINE { target[i] = convert<To>(source[i]); });
    }
  }
}

template <class From, class To>
Kernels::Convert native_converter() {
  if constexpr (std::is_same_v<From, To>) {
    return nullptr;
  } else if constexpr (std::is_same_v<To, bool>) {
    return convert_all<Ring<From>, bool, bool>;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return truncate_all<From, To>;
  } else {
    return convert_all<From, Stored<From>, Ring<To>>;
  }
}

template <class... Types>
Kernels::Convert among_all_pairs(DType from, DType to) {
  return for_type<Types...>(from, [=]<class From>() {
    return for_type<Types...>(to, []<class To>() { return native_converter<From, To>(); });
  });
}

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
  const Kernels::Convert native =
      among_all_pairs<bool, int8_t, uint8_t, int16_t, int32_t, int64_t, float, double>(from, to);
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

// Plain loops, which the compiler vectorizes for each instruction set. They go a chunk of fixed length at a time, so it
// adds no versions for what is left over, and each takes a few hundred bytes.
#if defined(RUNNEL_CPU_KERNELS_TYPED_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_TYPED_LOOPS_INL_H
#undef RUNNEL_CPU_KERNELS_TYPED_LOOPS_INL_H
#else
#define RUNNEL_CPU_KERNELS_TYPED_LOOPS_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include "cpu/kernels/typed/kernels.h"
#include "cpu/kernels/vector-inl.h"

#define RUNNEL_KEEP_LOOP _Pragma("GCC unroll 1")  // Unrolled first, a short loop is no longer vectorized.

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::typed::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::keep_in_one_register;

/// How many of `T` fill a vector.
template <class T>
inline constexpr auto kLanesOf = std::max<int64_t>(cpu::HWY_NAMESPACE::kLanes * sizeof(float), 16) / int64_t{sizeof(T)};

/// Booleans are read as bytes, since a caller's true may be any but zero.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

/// The type in which `T` wraps, if it is an integer. Signed and unsigned types share its kernels.
template <class T>
using Ring = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, hwy::UnsignedFromSize<sizeof(T)>, T>;

/// Calls `body(i)` for each `i` from `first` up to `end`, without vectors.
template <class Body>
HWY_INLINE void one_by_one(int64_t first, int64_t end, const Body& body) {
  for (int64_t i = first; i < end; ++i) {
    keep_in_one_register(i);
    body(i);
  }
}

/// Calls `body(i)` once for each `i` below `count`.
template <int64_t kChunk, class Body>
HWY_INLINE void for_each_index(int64_t count, const Body& body) {
  int64_t first = 0;
  for (; first + kChunk <= count; first += kChunk) {
    RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kChunk; ++i) body(first + i);
  }
  one_by_one(first, count, body);
}

/// The same where doing an element twice does no harm: the last chunk overlaps the one before.
template <int64_t kChunk, class Body>
HWY_INLINE void cover_indices(int64_t count, const Body& body) {
  if (count < kChunk) return one_by_one(0, count, body);
  for (int64_t next = 0; next < count; next += kChunk) {
    const int64_t first = std::min(next, count - kChunk);
    RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kChunk; ++i) body(first + i);
  }
}

/// NaN wins.
template <class T>
HWY_INLINE T lesser(T a, T b) {
  const T least = a < b ? a : b;
  if constexpr (std::is_floating_point_v<T>) return std::isnan(a) ? a : least;
  return least;
}

template <class T>
HWY_INLINE T greater(T a, T b) {
  const T most = a > b ? a : b;
  if constexpr (std::is_floating_point_v<T>) return std::isnan(a) ? a : most;
  return most;
}

/// What `find<T>()` gives for the one of `Types` that is `dtype`, or else an empty result.
template <class... Types, class Find>
auto for_type(DType dtype, const Find& find) {
  std::common_type_t<decltype(find.template operator()<Types>())...> found {};
  ((found = dtype == kDTypeOf<Types> ? find.template operator()<Types>() : found), ...);
  return found;
}

}  // namespace runnel::cpu::typed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

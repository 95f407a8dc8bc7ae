#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace runnel {

/// A conversion that is defined for every value: NaN gives the integer 0, and floats past 64 bits saturate.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr auto kTwoTo63 = static_cast<From>(0x1p63);
    if (std::isnan(value)) return 0;
    if (std::is_same_v<To, uint64_t> && value >= kTwoTo63) {
      return static_cast<To>(value >= 2 * kTwoTo63 ? UINT64_MAX : static_cast<uint64_t>(value));
    }
    if (std::abs(value) >= kTwoTo63) return static_cast<To>(value > 0 ? INT64_MAX : INT64_MIN);
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace runnel

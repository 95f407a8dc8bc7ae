#include "base/narrow_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/float_mode.h"

namespace runnel {
namespace {

/// Which bit patterns are not ordinary numbers.
enum class Specials : uint8_t {
  kIeee,               // The top exponent holds infinity and the NaNs.
  kNanAtTop,           // All ones is NaN; no infinity.
  kNanAtNegativeZero,  // The sign bit alone is NaN; no infinity and no negative zero.
  kNone,
  kPowersOfTwo,  // No sign, no zero and no mantissa; all ones is NaN.
};

struct Format {
  DType dtype;
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  uint32_t infinity() const { return sign_bit() - (1U << mantissa_bits); }

  uint32_t largest() const {
    if (specials == Specials::kIeee) return infinity() - 1;
    const bool top_is_nan = specials == Specials::kNanAtTop || specials == Specials::kPowersOfTwo;
    return sign_bit() - (top_is_nan ? 2 : 1);
  }

  uint32_t nan(uint32_t sign) const {
    switch (specials) {
      case Specials::kIeee: return sign | infinity() | (1U << (mantissa_bits - 1));
      case Specials::kNanAtTop: return sign | (sign_bit() - 1);
      case Specials::kPowersOfTwo: return sign_bit() - 1;
      case Specials::kNanAtNegativeZero: return sign_bit();
      case Specials::kNone: break;
    }
    return sign ^ sign_bit();  // A type without NaN gets a zero, as in ml_dtypes.
  }
};

constexpr auto kFormats = std::to_array<Format>({
    {DType::kFloat16, 5, 10, 15, Specials::kIeee},
    {DType::kBfloat16, 8, 7, 127, Specials::kIeee},
    {DType::kFloat8E4M3Fn, 4, 3, 7, Specials::kNanAtTop},
    {DType::kFloat8E4M3Fnuz, 4, 3, 8, Specials::kNanAtNegativeZero},
    {DType::kFloat8E5M2, 5, 2, 15, Specials::kIeee},
    {DType::kFloat8E5M2Fnuz, 5, 2, 16, Specials::kNanAtNegativeZero},
    {DType::kFloat8E8M0, 8, 0, 127, Specials::kPowersOfTwo},
    {DType::kFloat6E2M3, 2, 3, 1, Specials::kNone},
    {DType::kFloat6E3M2, 3, 2, 3, Specials::kNone},
    {DType::kFloat4E2M1, 2, 1, 1, Specials::kNone},
});

size_t format_index(DType dtype) {
  const auto* found = std::ranges::find(kFormats, dtype, &Format::dtype);
  if (found == kFormats.end()) fail(ErrorCode::kInternal, "{} is not a narrow floating-point type", dtype);
  return static_cast<size_t>(found - kFormats.begin());
}

double decode(const Format& format, uint32_t bits) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const uint32_t magnitude = bits & (format.sign_bit() - 1);
  const double sign = (bits & format.sign_bit()) != 0 ? -1 : 1;
  if (format.specials == Specials::kNanAtNegativeZero && bits == format.sign_bit()) return kNan;
  if (format.specials == Specials::kIeee && magnitude == format.infinity()) return sign * HUGE_VAL;
  if (magnitude > format.largest()) return std::copysign(kNan, sign);

  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const uint32_t one = 1U << format.mantissa_bits;
  const bool subnormal = exponent == 0 && format.specials != Specials::kPowersOfTwo;
  const uint32_t significand = (magnitude & (one - 1)) + (subnormal ? 0 : one);
  return sign * std::ldexp(significand, (subnormal ? 1 : exponent) - format.bias - format.mantissa_bits);
}

/// The bits of a finite magnitude, as if the exponent field had no upper end.
int64_t round_magnitude(const Format& format, double magnitude) {
  if (magnitude == 0) return 0;
  const int lowest = (format.specials == Specials::kPowersOfTwo ? 0 : 1) - format.bias;
  const int exponent = std::max(std::ilogb(magnitude), lowest);
  const auto significand = static_cast<int64_t>(std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  // The significand's leading one carries into the exponent field, which covers subnormals and rounding up alike.
  return std::max<int64_t>(0, int64_t{exponent + format.bias - 1} * (1 << format.mantissa_bits) + significand);
}

uint32_t encode(const Format& format, double value, bool saturate) {
  if (format.specials == Specials::kPowersOfTwo && value < 0) return format.nan(0);
  const uint32_t sign = std::signbit(value) && format.specials != Specials::kPowersOfTwo ? format.sign_bit() : 0;
  if (std::isnan(value)) return format.nan(sign);

  const int64_t magnitude = std::isinf(value) ? INT64_MAX : round_magnitude(format, std::abs(value));
  if (magnitude == 0 && format.specials == Specials::kNanAtNegativeZero) return 0;
  if (magnitude <= format.largest()) return sign | static_cast<uint32_t>(magnitude);
  if (saturate || format.specials == Specials::kNone) return sign | format.largest();
  return format.specials == Specials::kIeee ? sign | format.infinity() : format.nan(sign);
}

}  // namespace

std::span<const float> narrow_float_values(DType dtype) {
  static std::array<std::once_flag, kFormats.size()> made;
  static std::array<std::vector<float>, kFormats.size()> tables;
  const size_t index = format_index(dtype);
  std::call_once(made[index], [&] {
    const FloatModeScope mode(FloatModeScope::kStandard);  // The first caller may be flushing denormals.
    tables[index].resize(size_t{1} << (8 * element_size(dtype)));
    for (uint32_t bits = 0; bits < tables[index].size(); ++bits) {
      tables[index][bits] = static_cast<float>(decode(kFormats[index], bits));
    }
  });
  return tables[index];
}

double decode_narrow_float(DType dtype, uint16_t bits) { return decode(kFormats[format_index(dtype)], bits); }

uint16_t encode_narrow_float(DType dtype, double value, bool saturate) {
  return static_cast<uint16_t>(encode(kFormats[format_index(dtype)], value, saturate));
}

float largest_narrow_float(DType dtype) { return narrow_float_values(dtype)[kFormats[format_index(dtype)].largest()]; }

}  // namespace runnel

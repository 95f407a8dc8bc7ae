#include "base/dtype.h"

#include <array>
#include <cmath>

namespace runnel {
namespace {

using enum TypeFamily;

struct Facts {
  std::string_view name;
  TypeFamily family;
  int bits;
};

// In the order of DType.
constexpr auto kFacts = std::to_array<Facts>({
    {"undefined", kNone, 0},
    {"float32", kFloat, 32},
    {"uint8", kUnsigned, 8},
    {"int8", kSigned, 8},
    {"uint16", kUnsigned, 16},
    {"int16", kSigned, 16},
    {"int32", kSigned, 32},
    {"int64", kSigned, 64},
    {"string", kString, 8 * sizeof(std::string)},
    {"bool", kBool, 8},
    {"float16", kFloat, 16},
    {"float64", kFloat, 64},
    {"uint32", kUnsigned, 32},
    {"uint64", kUnsigned, 64},
    {"complex64", kComplex, 64},
    {"complex128", kComplex, 128},
    {"bfloat16", kFloat, 16},
    {"float8_e4m3fn", kFloat, 8},
    {"float8_e4m3fnuz", kFloat, 8},
    {"float8_e5m2", kFloat, 8},
    {"float8_e5m2fnuz", kFloat, 8},
    {"uint4", kUnsigned, 4},
    {"int4", kSigned, 4},
    {"float4_e2m1fn", kFloat, 4},
    {"float8_e8m0fnu", kFloat, 8},
    {"uint2", kUnsigned, 2},
    {"int2", kSigned, 2},
    {"float6_e2m3fn", kFloat, 6},
    {"float6_e3m2fn", kFloat, 6},
});

const Facts& facts(DType dtype) { return kFacts.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string to_string(DType dtype) { return std::string(facts(dtype).name); }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t number = 1; number < kFacts.size(); ++number) {
    if (kFacts[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

std::optional<DType> dtype_numbered(int64_t number) {
  if (number <= 0 || number >= std::ssize(kFacts)) return std::nullopt;
  return static_cast<DType>(number);
}

size_t element_size(DType dtype) { return static_cast<size_t>(facts(dtype).bits + 7) / 8; }
TypeFamily family_of(DType dtype) { return facts(dtype).family; }
int bit_width(DType dtype) { return facts(dtype).bits; }

IntegerLimits limits_of(DType integers) {
  const double count = std::exp2(bit_width(integers));
  const double lowest = family_of(integers) == kSigned ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

}  // namespace runnel

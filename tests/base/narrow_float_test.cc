#include "base/narrow_float.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/float_mode.h"
#include "base/text.h"

namespace runnel::test {
namespace {

using enum DType;

/// From IEEE 754, ONNX's pages on float8 and float4, and the OCP Microscaling specification.
const struct {
  DType dtype;
  double least;  ///< Above zero.
  double largest;
  double overflow;  ///< What lies past that becomes, without saturation.
} kFormats[] = {
    {kFloat16, 0x1p-24, 65504, HUGE_VAL},
    {kBfloat16, 0x1p-133, 0x1.FEp127, HUGE_VAL},
    {kFloat8E4M3Fn, 0x1p-9, 448, NAN},
    {kFloat8E4M3Fnuz, 0x1p-10, 240, NAN},
    {kFloat8E5M2, 0x1p-16, 57344, HUGE_VAL},
    {kFloat8E5M2Fnuz, 0x1p-17, 57344, NAN},
    {kFloat6E2M3, 0.125, 7.5, 7.5},
    {kFloat6E3M2, 0.0625, 28, 28},
    {kFloat4E2M1, 0.5, 6, 6},
};

double rounded(DType dtype, double value, bool saturate = false) {
  return narrow_float_values(dtype)[encode_narrow_float(dtype, value, saturate)];
}

TEST(NarrowFloat, HasEachFormatsRange) {
  for (const auto& [dtype, least, largest, overflow] : kFormats) {
    SCOPED_TRACE(to_string(dtype));
    EXPECT_EQ(narrow_float_values(dtype)[1], least);
    EXPECT_EQ(rounded(dtype, largest), largest);
    EXPECT_EQ(rounded(dtype, -largest * 2, /*saturate=*/true), -largest);
    EXPECT_EQ(std::to_string(std::abs(rounded(dtype, largest * 2))), std::to_string(overflow));
    EXPECT_EQ(std::isnan(rounded(dtype, NAN)), bit_width(dtype) >= 8);
  }
}

TEST(NarrowFloat, RoundsToNearestWithTiesToEven) {
  for (const auto& format : kFormats) {
    const std::span<const float> values = narrow_float_values(format.dtype);
    for (uint16_t bits = 0; values[bits] < format.largest; ++bits) {
      const double low = values[bits];
      const double high = values[bits + 1];
      const double tie = (low + high) / 2;
      ASSERT_EQ(encode_narrow_float(format.dtype, low), bits) << to_string(format.dtype);
      ASSERT_EQ(rounded(format.dtype, -std::nextafter(tie, low)), -low) << to_string(format.dtype);
      ASSERT_EQ(rounded(format.dtype, std::nextafter(tie, high)), high) << to_string(format.dtype);
      ASSERT_EQ(rounded(format.dtype, tie), bits % 2 == 0 ? low : high) << to_string(format.dtype);
    }
  }
}

TEST(NarrowFloat, Bfloat16IsTheTopOfFloat32) {
  for (uint32_t bits = 0; bits < 0x7F81; ++bits) {
    ASSERT_EQ(std::bit_cast<uint32_t>(narrow_float_values(kBfloat16)[bits]), bits << 16);
  }
}

TEST(NarrowFloat, KeepsDenormalsWhoeverAsksFirst) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has made no table yet.
  const auto first_use = [] {
    const FloatModeScope mode(FloatModeScope::kFlushDenormals);
    std::_Exit(std::bit_cast<uint32_t>(narrow_float_values(kFloat8E8M0)[0]) == 1U << 22 ? 0 : 1);
  };
  EXPECT_EXIT(first_use(), testing::ExitedWithCode(0), "");
}

TEST(Elements, ConvertEveryValueInADefinedWay) {
  const auto stored = [](DType dtype, double value) {
    return only_element<int64_t>(tensor_of<double>(dtype, {}, {value}));
  };
  EXPECT_EQ(stored(kInt32, -2.9), -2);
  EXPECT_EQ(stored(kInt32, NAN), 0);
  EXPECT_EQ(stored(kInt64, 1e30), INT64_MAX);
  EXPECT_EQ(stored(kInt64, -HUGE_VAL), INT64_MIN);
  EXPECT_EQ(stored(kUint8, 257), 1);
  EXPECT_EQ(stored(kInt4, 9), -7);
  EXPECT_EQ(stored(kUint2, 7), 3);
  EXPECT_EQ(stored(kBool, 0.25), 1);
  EXPECT_EQ(only_element<uint64_t>(tensor_of<double>(kUint64, {}, {0x1.8p63})), uint64_t{3} << 62);
}

}  // namespace
}  // namespace runnel::test

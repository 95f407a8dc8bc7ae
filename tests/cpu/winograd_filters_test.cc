#include "cpu/winograd_filters.h"

#include <gtest/gtest.h>

#include "support/random.h"

namespace runnel::test {
namespace {

using enum cpu::WinogradWay;

TEST(WinogradFilters, GiveThePlainOnesBack) {
  const struct {
    cpu::WinogradWay way;
    Shape shape;
  } cases[] = {
      {kSmallSquares, {3, 3, 5, 19}}, {kLargeSquares, {3, 3, 33, 7}}, {kLargeSquares, {3, 3, 192, 384}},
      {kLines, {3, 3, 16, 64}},       {kLines, {1, 7, 9, 21}},        {kLines, {5, 5, 48, 70}},
  };
  for (const cpu::Isa isa : cpu::supported_isas()) {
    for (const auto& [way, shape] : cases) {
      const cpu::WinogradFilters filters{
          &cpu::target_for(isa, Precision::kFull), way, shape[0], shape[1], shape[2], shape[3]};
      const Tensor plain = Random(1).tensor(shape);
      const Tensor packed = Tensor::empty(DType::kFloat32, {filters.points(), filters.panels().size()});
      const Tensor found = Tensor::zeros(DType::kFloat32, shape);
      filters.pack(plain.data<float>(), cpu::rows_of(packed), 2);
      filters.unpack(cpu::rows_of(packed), found.data<float>());
      for (int64_t i = 0; i < plain.size(); ++i) {
        ASSERT_NEAR(found.data<float>()[i], plain.data<float>()[i], 1e-6) << to_string(isa) << to_string(shape);
      }
    }
  }
}

}  // namespace
}  // namespace runnel::test

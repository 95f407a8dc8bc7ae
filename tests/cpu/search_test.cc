// TopK and sampling at points.
#include "ops/search.h"

#include <gmock/gmock.h>

#include <cmath>

#include "cpu/agreement.h"
#include "ops/sample.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;

TEST(CpuTopK, ChoosesAmongTiesInfinitiesAndNan) {
  const auto build = [](Example& e) {
    const int64_t size = 1 + e.random.index(3000);
    const int axis = e.random.index(2);
    const Tensor x = e.random.tensor(axis == 0 ? Shape{size, 3} : Shape{3, size});
    const float grain = e.random.index(2) == 0 ? 4 : 1000;
    for (float& value : std::span(x.data<float>(), x.size())) value = std::round(value * grain);
    x.data<float>()[e.random.index(static_cast<int>(x.size()))] =
        std::array{0.0F, HUGE_VALF, -HUGE_VALF, NAN}[e.random.index(4)];
    const Wire input = e.feed(x);
    const int64_t k = std::min<int64_t>(size, e.random.index(2) == 0 ? 1 : 2 + e.random.index(12));
    return emit(TopK{axis, /*largest=*/e.random.index(2) == 0}, {input, input.graph().size(k)});
  };
  EXPECT_THAT(expect_agreement_on_seeds(80, build), HasSubstr("by blocks"));
}

TEST(CpuSample, BlendsInsideAndOutsideTheImage) {
  const auto build = [](Example& e) {
    const Shape image = {2, 1 + e.random.index(9), 1 + e.random.index(9), 1 + e.random.index(40)};
    const Tensor points = e.random.tensor({2, 1 + e.random.index(200), 2});
    for (float& coordinate : std::span(points.data<float>(), points.size())) coordinate = 3 + 6 * coordinate;
    const Sample op{.outside = static_cast<Sample::Outside>(e.random.index(4))};
    return emit(op, {e.input(image), e.feed(points)});
  };
  EXPECT_THAT(expect_agreement_on_seeds(30, build), HasSubstr("sample"));
}

}  // namespace
}  // namespace runnel::test

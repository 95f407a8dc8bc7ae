#include <gmock/gmock.h>

#include <vector>

#include "runnel/runnel.hpp"

namespace runnel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(TensorView, BorrowsTheCallersMemory) {
  std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const Tensor view = Tensor::view(values, {2, 3});
  values[4] = 50;
  EXPECT_THAT(view.values<float>(), ElementsAre(1, 2, 3, 4, 50, 6));
  EXPECT_EQ(to_string(view), "float32[2, 3]");
}

TEST(TensorView, ChecksTheLength) {
  std::vector<float> values(6);
  EXPECT_THAT([&] { Tensor::view(values, {2, 4}); }, ThrowsMessage<Error>(HasSubstr("8 elements, but 6")));
  EXPECT_THAT([&] { Tensor::view(values, {2, 3}, {4, 1}); }, ThrowsMessage<Error>(HasSubstr("reaches element 6")));
}

TEST(TensorView, FollowsStrides) {
  const std::vector<int32_t> values = {1, 2, 3, 4, 5, 6};
  const Tensor transposed = Tensor::view(values, {3, 2}, {1, 3});
  EXPECT_THAT([&] { transposed.values<int32_t>(); }, ThrowsMessage<Error>(HasSubstr("dense()")));
  const Tensor dense = transposed.dense();
  EXPECT_THAT(dense.values<int32_t>(), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(TensorView, OfConstantDataIsReadOnly) {
  const std::vector<float> values(2);
  Tensor view = Tensor::view(values, {2});
  EXPECT_THAT([&] { view.mutable_values<float>(); }, ThrowsMessage<Error>(HasSubstr("constant")));
}

TEST(Tensor, ChecksTheTypeOfItsValues) {
  const Tensor tensor = Tensor::scalar(1.0F);
  EXPECT_THAT([&] { tensor.values<int64_t>(); }, ThrowsMessage<Error>(HasSubstr("holds float32, not int64")));
}

TEST(Tensor, AViewOfAnEmptyOneStaysWhereItIs) {
  const Tensor empty = Tensor::empty(DType::kFloat32, {0});
  EXPECT_EQ(empty.strided({0}, {}, INT64_MAX / 2).data(), empty.data());
}

}  // namespace
}  // namespace runnel

// What is particular to C++. tests/python/test_eager.py and test_builder.py cover the rules that Python shares.
#include <dlpack/dlpack.h>

#include "runnel/runnel.hpp"
#include "support/errors.h"

namespace runnel::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using enum DType;

TEST(Array, ConstantTakesTheTypeOfItsLiterals) {
  const std::pair<Array, const char*> cases[] = {
      {constant(8), "int32[]"},
      {constant(6.0F), "float32[]"},
      {constant(6.0), "float64[]"},
      {constant(3000000000), "int64[]"},
      {constant(true), "bool[]"},
      {constant("text"), "string[]"},
      {constant({1}), "int32[1]"},
      {constant({1, 3000000000}), "int64[2]"},
      {constant({{1, 2.5F}, {3, 4}}), "float32[2, 2]"},
      {constant({{"a", "b"}, {"c", "d"}}), "string[2, 2]"},
      {constant(std::vector<uint8_t>{1, 2, 3}), "uint8[3]"},
      {constant(std::vector<int64_t>()), "int64[0]"},
      {constant({1, 2}, kFloat16), "float16[2]"},
  };
  for (const auto& [array, type] : cases) EXPECT_EQ(to_string(array.tensor()), type);
  EXPECT_THAT([] { constant({{1, 2}, {3}}); }, fails_with("ragged"));
}

TEST(Array, FilledOnesTakeAShapeATypeAndAName) {
  const Array half = ones({3, 2}, kFloat64, "unit") * 0.5;
  EXPECT_EQ(half.shape(), Shape({3, 2}));
  EXPECT_THAT(half.values<double>(), Each(0.5));
  EXPECT_EQ(zeros({2}, kInt8, "nothing").name(), "nothing");
  EXPECT_THAT(full({2}, 7).values<int32_t>(), ElementsAre(7, 7));
  EXPECT_THAT(arange({2, 2}, kFloat32).values<float>(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(arange(5, 0, -2).values<int32_t>(), ElementsAre(5, 3, 1));
}

TEST(Array, IntegersDivideAsInCpp) {
  const Array x = constant({-7, 7});
  EXPECT_THAT((x / 2).values<int32_t>(), ElementsAre(-3, 3));
  EXPECT_THAT((x % 2).values<int32_t>(), ElementsAre(-1, 1));
  EXPECT_THAT([&] { x * 0.5; }, fails_with("int32 cannot hold the number 0.5"));
  EXPECT_THAT([&] { x + ones({2}); }, fails_with("unlike types"));
}

TEST(Array, IndexesReducesAndConverts) {
  const Array grid = arange({2, 3});
  EXPECT_THAT((grid[{Index::Slice{.step = -1}, 1}].values<int32_t>()), ElementsAre(4, 1));
  EXPECT_THAT(grid[grid > 3].values<int32_t>(), ElementsAre(4, 5));
  EXPECT_THAT(matmul(grid, grid.transpose()).sum(0).values<int32_t>(), ElementsAre(19, 64));
  EXPECT_EQ(grid[-1][0].item<double>(), 3);
  EXPECT_TRUE((grid >= 0).all());
  EXPECT_THAT([&] { grid.item<int32_t>(); }, fails_with("one element"));
  EXPECT_THAT(op("Pad", {grid[0], {1, 0}}, {{"mode", "edge"}}).values<int32_t>(), ElementsAre(0, 0, 1, 2));
}

TEST(Array, Prints) {
  EXPECT_EQ(to_string(constant({{0.1F, 2}, {-3, 4}}, {}, "m")), "float32[2, 2] \"m\"\n[[0.1,   2],\n [ -3,   4]]");
  EXPECT_EQ(to_string(arange({2000})), "int32[2000] [0, 1, 2, ..., 1997, 1998, 1999]");
  EXPECT_EQ(to_string(constant({"a", ""})), R"(string[2] ["a", ""])");
  EXPECT_EQ(to_string(Builder().input("x", kBool, {"N", 2, {}})), "bool[N, 2, ?] \"x\"");
}

TEST(Array, GoesThroughDlpackWithoutACopy) {
  std::optional<Tensor> original = arange({2, 3}).transpose().tensor();
  const std::weak_ptr<const void> memory = original->owner();
  DLManagedTensor* managed = to_dlpack(*original);
  const DLTensor& shown = managed->dl_tensor;
  EXPECT_EQ(shown.data, original->data());
  EXPECT_THAT(std::vector(shown.strides, shown.strides + shown.ndim), ElementsAre(1, 3));
  EXPECT_EQ(std::pair(shown.dtype.code, shown.dtype.bits), std::pair(uint8_t{kDLInt}, uint8_t{32}));
  original.reset();
  EXPECT_THAT(Array(from_dlpack(managed)).values<int32_t>(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_TRUE(memory.expired());
  EXPECT_THAT([] { to_dlpack(constant("text").tensor()); }, fails_with("cannot carry string"));
}

TEST(Builder, RecordsWhatArraysCompute) {
  Builder builder;
  const Array x = builder.input("x", kFloat32, {"N", 2});
  EXPECT_THAT([&] { matmul(x, ones({3, 1})); }, fails_with("MatMul"));
  builder.output("y", op("Relu", {matmul(x, {{1}, {-1}})}) + 1);
  const Outputs outputs = builder.build().run({{"x", constant({{5, 2}, {2, 5}}, kFloat32)}});
  EXPECT_THAT(outputs["y"].values<float>(), ElementsAre(4, 1));
}

}  // namespace
}  // namespace runnel::test

// Operators that users register, through the C++ interface.
#include "runnel/runnel.hpp"
#include "support/errors.h"

namespace runnel::test {
namespace {

using testing::ElementsAre;

/// Scales its input in place, which it may, since that is a copy.
std::vector<Value> scale(std::span<const Value> inputs, const Attributes& attributes) {
  Tensor x = inputs[0].tensor();
  for (float& value : x.mutable_values<float>()) value *= static_cast<float>(std::get<double>(attributes.at("by")));
  return {x};
}

std::vector<TensorInfo> like_input(std::span<const TensorInfo> inputs, const Attributes& /*attributes*/) {
  return {inputs[0]};
}

/// x + name(x), for a vector of any length.
Model sum_with(std::string_view name) {
  Builder builder;
  const Array x = builder.input("x", DType::kFloat32, {"N"});
  builder.output("y", op(name, {x}, {{"by", 10.0}}) + x);
  return builder.build();
}

std::vector<float> run(const Model& model, std::vector<float> x) {
  return Array(model.run({{"x", Tensor::view(x, {std::ssize(x)})}})["y"]).values<float>();
}

TEST(CustomOp, RunsWithAndWithoutInference) {
  register_op("test.cpp", "Inferred", scale, like_input);
  register_op("test.cpp", "Bare", scale);
  for (const char* name : {"test.cpp.Inferred", "test.cpp.Bare"}) {
    const Model model = sum_with(name);
    EXPECT_THAT(run(model, {1, 2}), ElementsAre(11, 22)) << name;
    EXPECT_THAT(run(model, {1, 2, 3}), ElementsAre(11, 22, 33)) << name;
  }
  EXPECT_EQ(sum_with("test.cpp.Inferred").outputs()[0].shape.value().size(), 1);
}

TEST(CustomOp, AResultThatBreaksThePromiseIsAnError) {
  const auto one_number = [](std::span<const Value>, const Attributes&) {
    return std::vector<Value>{Tensor::of({1.0F}, {1})};
  };
  register_op("test.cpp", "Short", one_number, like_input);
  EXPECT_THAT([] { run(sum_with("test.cpp.Short"), {1, 2}); }, fails_with("was inferred as float32[2]"));
}

TEST(CustomOp, WhatItThrowsEndsOnlyThatRun) {
  const auto picky = [](std::span<const Value> inputs, const Attributes& attributes) {
    if (inputs[0].values<float>()[0] < 0) throw std::domain_error("negative");
    return scale(inputs, attributes);
  };
  register_op("test.cpp", "Picky", picky, like_input);
  const Model model = sum_with("test.cpp.Picky");
  EXPECT_THROW(run(model, {-1}), std::domain_error);
  EXPECT_THAT(run(model, {1}), ElementsAre(11));
}

TEST(CustomOp, AReplacementLeavesLoadedModelsAlone) {
  register_op("test.cpp", "Replaced", scale, like_input);
  const Model before = sum_with("test.cpp.Replaced");
  const auto same = [](std::span<const Value> inputs, const Attributes&) { return std::vector{inputs[0]}; };
  register_op("test.cpp", "Replaced", same, like_input);
  EXPECT_THAT(run(before, {1}), ElementsAre(11));
  EXPECT_THAT(run(sum_with("test.cpp.Replaced"), {1}), ElementsAre(2));
}

TEST(CustomOp, CannotReplaceOneOfRunnelsOwn) {
  EXPECT_THAT([] { register_op("ai.onnx", "Relu", scale); }, fails_with("Relu of its own"));
}

}  // namespace
}  // namespace runnel::test

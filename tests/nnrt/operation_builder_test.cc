#include "neural_network_runtime/operation_builder.hpp"

#include <gmock/gmock.h>

#include <functional>

namespace runnel::nnrt {
namespace {

using testing::ElementsAre;

template <class T>
std::vector<std::byte> bytes_of(std::vector<T> values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

/// A correct call. The paddings are floats and the output's shape is unrelated, which only compiling would notice.
struct PadCall {
  std::vector<ModelTensor> tensors = {
      {OH_NN_FLOAT32, {1, 1, 2, 3}},
      {OH_NN_FLOAT32, {1, 1, 2, 3}},
      {OH_NN_FLOAT32, {1, 2, 7, 7}},
      {OH_NN_FLOAT32, {}, OH_NN_PAD_CONSTANT_VALUE, bytes_of<float>({2.5F})},
      {OH_NN_INT32, {1}, OH_NN_PAD_PADDING_MODE, bytes_of<int32_t>({2})},
  };
  std::vector<uint32_t> parameters = {4, 3};
  std::vector<uint32_t> inputs = {0, 1};
  std::vector<uint32_t> outputs = {2};

  ModelTensor& value() { return tensors[3]; }
  ModelTensor& mode() { return tensors[4]; }
  OH_NN_ReturnCode give_to(OperationBuilder& builder) const {
    return builder.build(parameters, inputs, outputs, tensors);
  }
};

TEST(PadBuilder, GivesItsValueAndModeBackOnceItIsBuilt) {
  OperationBuilder builder(OH_NN_OPS_PAD);
  EXPECT_EQ(builder.primitive(), nullptr);
  ASSERT_EQ(PadCall().give_to(builder), OH_NN_SUCCESS);
  EXPECT_THAT(builder.primitive()->find(OH_NN_PAD_CONSTANT_VALUE)->reals, ElementsAre(2.5F));
  EXPECT_THAT(builder.primitive()->find(OH_NN_PAD_PADDING_MODE)->integers, ElementsAre(2));
  EXPECT_EQ(builder.primitive()->find(OH_NN_CONV2D_PAD), nullptr);
  EXPECT_EQ(PadCall().give_to(builder), OH_NN_OPERATION_FORBIDDEN);
}

TEST(PadBuilder, DefaultsToAConstantZero) {
  OperationBuilder builder(OH_NN_OPS_PAD);
  ASSERT_EQ(PadCall{.parameters = {}}.give_to(builder), OH_NN_SUCCESS);
  EXPECT_THAT(builder.primitive()->find(OH_NN_PAD_CONSTANT_VALUE)->reals, ElementsAre(0));
  EXPECT_THAT(builder.primitive()->find(OH_NN_PAD_PADDING_MODE)->integers, ElementsAre(0));
}

TEST(PadBuilder, RefusesEachMistakeAndStaysUsable) {
  const std::pair<const char*, std::function<void(PadCall&)>> mistakes[] = {
      {"too many inputs", [](PadCall& call) { call.inputs.push_back(0); }},
      {"too few inputs", [](PadCall& call) { call.inputs.pop_back(); }},
      {"too many outputs", [](PadCall& call) { call.outputs.push_back(2); }},
      {"no output", [](PadCall& call) { call.outputs.clear(); }},
      {"no tensors", [](PadCall& call) { call.tensors.clear(); }},
      {"too many parameters", [](PadCall& call) { call.parameters.push_back(3); }},
      {"a parameter out of range", [](PadCall& call) { call.parameters[0] = 5; }},
      {"an integer value", [](PadCall& call) { call.value().data_type = OH_NN_INT32; }},
      {"a wide mode", [](PadCall& call) { call.mode() = {OH_NN_INT64, {}, call.mode().type, bytes_of<int64_t>({0})}; }},
      {"two values",
       [](PadCall& call) { call.value() = {OH_NN_FLOAT32, {2}, call.value().type, bytes_of<float>({1, 2})}; }},
      {"a mode of rank 2", [](PadCall& call) { call.mode().shape = {1, 1}; }},
      {"another operation's parameter", [](PadCall& call) { call.value().type = OH_NN_CLIP_MAX; }},
      {"a value without data", [](PadCall& call) { call.value().data.clear(); }},
      {"a mode without data", [](PadCall& call) { call.mode().data.clear(); }},
      {"data that is cut short", [](PadCall& call) { call.mode().data.pop_back(); }},
      {"an unknown mode", [](PadCall& call) { call.mode().data = bytes_of<int32_t>({4}); }},
  };
  for (const auto& [name, spoil] : mistakes) {
    OperationBuilder builder(OH_NN_OPS_PAD);
    PadCall call;
    spoil(call);
    EXPECT_EQ(call.give_to(builder), OH_NN_INVALID_PARAMETER) << name;
    EXPECT_EQ(builder.primitive(), nullptr) << name;
    EXPECT_EQ(PadCall().give_to(builder), OH_NN_SUCCESS) << name;
  }
}

}  // namespace
}  // namespace runnel::nnrt

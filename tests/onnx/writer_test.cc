#include "onnx/writer.h"

#include <gmock/gmock.h>

#include "base/elements.h"
#include "onnx/reader.h"

namespace runnel::onnx {
namespace {

using testing::ElementsAre;

SourceModel parsed(const std::string& bytes) {
  return read_model(Bytes(std::as_bytes(std::span(bytes))), ExternalData());
}

std::string written_exactly(const SourceModel& model) {
  return write_exact_model(model, [](const StoredTensor& /*tensor*/) { return std::optional<ExternalPlace>(); });
}

NodePtr node(const std::string& op_type, const std::string& input, const std::string& output,
             std::vector<Attribute> attributes = {}) {
  return std::make_shared<SourceNode>(
      SourceNode{.op_type = op_type, .inputs = {input}, .outputs = {output}, .attributes = std::move(attributes)});
}

SourceModel model_of(std::vector<NodePtr> nodes) {
  return {.opsets = {{"", 21}},
          .graph = {.inputs = {{.name = "x"}}, .outputs = {{.name = "y"}}, .nodes = std::move(nodes)}};
}

TEST(Writer, SortsNodesDropsDeadOnesAndSuitsTheIrVersionToTheOpset) {
  const SourceModel read =
      parsed(write_model(model_of({node("Neg", "h", "y"), node("Sin", "x", "dead"), node("Abs", "x", "h")})));
  ASSERT_EQ(read.graph.nodes.size(), 2);
  EXPECT_EQ(read.graph.nodes[0]->op_type, "Abs");
  EXPECT_EQ(read.ir_version, 10);
}

TEST(Writer, KeepsScalarsFreeAxesAndContainersApart) {
  using enum TensorInfo::Kind;
  const TensorInfo scalar{.dtype = DType::kInt8, .shape = std::vector<AxisInfo>()};
  SourceModel model = model_of({});
  model.graph.inputs = {
      scalar,
      {.dtype = DType::kBool},
      {.dtype = DType::kFloat32, .shape = std::vector<AxisInfo>{{}, {.name = "N"}, {.size = 0}}},
      {.kind = kMap, .dtype = DType::kString, .element = std::make_shared<TensorInfo>(scalar)},
      {.kind = kSequence, .element = std::make_shared<TensorInfo>(scalar)},
  };
  const SourceModel read = parsed(write_model(model));
  ASSERT_EQ(read.graph.inputs.size(), model.graph.inputs.size());
  for (size_t i = 0; i < read.graph.inputs.size(); ++i) {
    EXPECT_EQ(to_string(read.graph.inputs[i]), to_string(model.graph.inputs[i]));
  }
}

TEST(Writer, PacksNarrowElements) {
  for (const DType dtype : {DType::kInt2, DType::kInt4, DType::kFloat6E2M3, DType::kInt16}) {
    SourceModel model = model_of({});
    model.graph.initializers["y"] = std::make_shared<StoredTensor>(tensor_of<double>(dtype, {5}, {1, -2, 0, -1, 1}));
    const std::string bytes = write_model(model);
    EXPECT_THAT(widen<double>(parsed(bytes).graph.initializers["y"]->tensor()), ElementsAre(1, -2, 0, -1, 1));
  }
}

TEST(Writer, OnlyTheExactFormKeepsWhatOnnxLacks) {
  SourceModel model = model_of({node("LeakyRelu", "x", "y", {{"alpha", 0.1}})});
  model.graph.inputs[0] = {.name = "x", .quantization = {{0.5}, {-3}}, .alias = "shown"};
  model.variables = {std::make_shared<StoredTensor>(Tensor::scalar(7.0F))};

  const std::string bytes = written_exactly(model);
  const SourceModel exact = parsed(bytes);
  EXPECT_EQ(std::get<double>(exact.graph.nodes[0]->attributes[0].value), 0.1);
  EXPECT_EQ(exact.graph.inputs[0].alias, "shown");
  EXPECT_THAT(exact.graph.inputs[0].quantization.scale, ElementsAre(0.5));
  EXPECT_THAT(exact.graph.inputs[0].quantization.zero_point, ElementsAre(-3));
  ASSERT_EQ(exact.variables.size(), 1);
  EXPECT_EQ(only_element<double>(exact.variables[0]->tensor()), 7);

  const SourceModel standard = parsed(write_model(model));
  EXPECT_EQ(std::get<double>(standard.graph.nodes[0]->attributes[0].value), 0.1F);
  EXPECT_TRUE(standard.variables.empty());
}

}  // namespace
}  // namespace runnel::onnx

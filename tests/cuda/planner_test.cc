// Plans for a GPU, as data.
#include "cuda/planner.h"

#include <gmock/gmock.h>

#include <set>

#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "support/example.h"

namespace runnel::cuda {
namespace {

using test::Example;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using testing::ThrowsMessage;

/// An operator that the device has never heard of.
struct Stranger {
  static constexpr std::string_view kName = "Stranger";

  Type infer(const InferContext& c) const { return c.tensor(0).plain(); }
  void eval(const EvalContext& c) const { c.set_output(0, c.value(0)); }
};

Wire relu(Wire x) { return unary(UnaryKind::kClamp, x, 0, HUGE_VAL); }

Planner planner_of(const Example& example, Wire output, const Target& target = {}) {
  example.graph->set_outputs({output});
  return {example.graph, target};
}

/// For a graph of one stage whose inputs have no elements to speak of. Free sizes are `free_size`.
Program plan(const Planner& planner, int64_t free_size = 1) {
  EXPECT_THAT(planner.stages(), SizeIs(1));
  const Region& region = planner.stages()[0].region;
  std::vector<Value> inputs;
  for (const Region::Input& input : region.inputs) {
    Shape shape;
    for (const Dim& size : input.wire.shape()) shape.push_back(size.is_constant() ? size.value() : free_size);
    inputs.emplace_back(Tensor::wrap(input.wire.dtype(), nullptr, shape));
  }
  return planner.plan(region, inputs);
}

Wire input(const Example& example, const Dims& shape) {
  return example.graph->add_input(Type::tensor(DType::kFloat32, shape));
}

std::vector<std::string> names(const Program& program) {
  std::vector<std::string> found;
  for (const Launch& launch : program.launches) found.push_back(launch.name);
  return found;
}

/// relu(conv(x) + bias + x), between two other convolutions.
Wire residual_block(Example& e, const Dim& batch) {
  const auto conv = [&](Wire x) { return emit(Conv{test::square_window(3)}, {x, e.weights({128, 3, 3, 128})}); };
  const Wire x = conv(input(e, {batch, 28, 28, 128}));
  return conv(relu(conv(x) + e.weights({128}) + x));
}

TEST(CudaPlanner, ViewsAndElementwiseChainsAreOneKernel) {
  Example e;
  const Wire x = reshape(transpose(relu(input(e, {30, 40})), {1, 0}), {20, 60});
  EXPECT_THAT(names(plan(planner_of(e, slice(x, 1, 5, 50, 3) * e.weights({15})))), ElementsAre("elementwise"));
}

TEST(CudaPlanner, ANormTakesInTheStepsAroundIt) {
  Example e;
  const Wire sum = input(e, {128, 768}) + input(e, {128, 768});
  const Wire y = emit(Normalize{1e-5}, {sum}) * e.weights({768}) + e.weights({768});
  EXPECT_THAT(names(plan(planner_of(e, y))), ElementsAre("normalize"));
}

TEST(CudaPlanner, AProductTakesInTheStepsAfterIt) {
  Example e;
  const auto is_product = HasSubstr("float32 product 784x128x1152, tiles");
  EXPECT_THAT(names(plan(planner_of(e, residual_block(e, 1)))), ElementsAre(is_product, is_product, is_product));
}

TEST(CudaPlanner, CudnnTakesLargeConvolutionsWithTheirLastSteps) {
  Example e;
  const Program program = plan(planner_of(e, residual_block(e, 64), {.is_fast = true}));
  ASSERT_THAT(names(program),
              ElementsAre("elementwise", HasSubstr("cuDNN"), HasSubstr("cuDNN"), HasSubstr("cuDNN"), "elementwise"));
  const auto& call = std::get<LibraryCall>(program.launches[2].call);
  EXPECT_EQ(call.product.is_float16, 1);
  EXPECT_EQ(call.product.relu, 1);
  EXPECT_EQ(call.product.rows, 64);
  EXPECT_EQ(call.product.window[1].padding, 1);
  EXPECT_EQ(call.bias.value().base, Address::Base::kWeight);
  EXPECT_EQ(call.residual.value().index, call.a.index);
}

TEST(CudaPlanner, OnlyTheFastPrecisionStoresFloat16) {
  for (const bool is_fast : {false, true}) {
    Example e;
    const Planner planner = planner_of(e, residual_block(e, 1), {.is_fast = is_fast});
    const DType expected = is_fast ? DType::kFloat16 : DType::kFloat32;
    for (const Weight& weight : planner.weights()) EXPECT_EQ(weight.form.stored_as, expected);
    const Program program = plan(planner);
    EXPECT_EQ(program.launches[1].dtype, expected);
    EXPECT_EQ(program.launches.back().dtype, DType::kFloat32);
  }
}

TEST(CudaPlanner, AMaskStaysFloat32) {
  Example e;
  const Wire heads = input(e, {1, 128, 12, 64});
  const Wire mask = input(e, {1, 1, 1, 128}) * -1e30;
  const Program program = plan(planner_of(e, emit(Attention{}, {heads, heads, heads, mask}), {.is_fast = true}));
  EXPECT_EQ(program.launches.back().name, "float16 attention");
  EXPECT_EQ(program.launches.end()[-2].dtype, DType::kFloat32);
}

TEST(CudaPlanner, OlderGpusGetNoClusters) {
  const auto uses_cluster = [](int capability) {
    Example e;
    const Wire y = matmul(input(e, {32, 8192}), e.weights({8192, 64}));
    const Program program = plan(planner_of(e, y, {.capability = capability}));
    return std::get<KernelCall>(program.launches.at(0).call).geometry.is_cluster != 0;
  };
  EXPECT_TRUE(uses_cluster(90));
  EXPECT_FALSE(uses_cluster(80));
}

TEST(CudaPlanner, AGrowingLengthNeedsNoNewKernels) {
  Example e;
  const Wire cache = input(e, {1, Dim::unknown(), 12, 64});
  const Planner planner = planner_of(e, softmax(emit(Attention{}, {input(e, {1, 1, 12, 64}), relu(cache), cache}), -1));
  std::set<std::string> sources;
  for (int64_t length = 2; length < 300; ++length) {
    for (const Launch& launch : plan(planner, length).launches)
      sources.insert(std::get<KernelCall>(launch.call).source);
  }
  EXPECT_THAT(sources, SizeIs(3));
}

TEST(CudaPlanner, BuffersShareTheArena) {
  Example e;
  Wire x = input(e, {64, 256});
  for (int layer = 0; layer < 10; ++layer) x = relu(matmul(x, e.weights({256, 256})));
  EXPECT_EQ(plan(planner_of(e, x)).arena_bytes, 2 * 64 * 256 * 4);
}

TEST(CudaPlanner, AnUnknownOperatorRunsOnTheCpuBetweenTwoRegions) {
  Example e;
  const Wire before = relu(input(e, {300}));
  const Planner planner = planner_of(e, emit(Stranger{}, {before}) + before);
  ASSERT_THAT(planner.stages(), SizeIs(2));
  const Stage& second = planner.stages()[1];
  EXPECT_THAT(planner.stages()[0].region.outputs, SizeIs(1));
  ASSERT_THAT(second.host_nodes, SizeIs(1));
  EXPECT_EQ(second.host_nodes[0]->op.name(), "Stranger");
  EXPECT_THAT(second.region.inputs, SizeIs(2));
}

TEST(CudaPlanner, ArithmeticOnSizesLaunchesNothing) {
  Example e;
  const Wire x = input(e, {Dim::unknown(), 300});
  const Wire count = cast(e.graph->size(x.dim(0) * 2), DType::kFloat32);
  EXPECT_THAT(names(plan(planner_of(e, x / unary(UnaryKind::kSqrt, count)), 7)), ElementsAre("elementwise"));
}

TEST(CudaPlanner, RefusesWhatKernelsCannotIndex) {
  Example e;
  const Planner planner = planner_of(e, relu(input(e, {Dim::unknown(), 4})));
  EXPECT_THAT([&] { plan(planner, int64_t{1} << 29); }, ThrowsMessage<Error>(HasSubstr("tensors of up to")));
}

}  // namespace
}  // namespace runnel::cuda

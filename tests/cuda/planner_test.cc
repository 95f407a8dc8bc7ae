// Plans for a GPU, as data.
#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "base/growing.h"
#include "cuda/region_planner.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "support/example.h"

namespace runnel::cuda {
namespace {

using test::Example;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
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
  return RegionPlanner(planner, region).plan(inputs);
}

Wire input(const Example& example, const Dims& shape) {
  return example.graph->add_input(Type::tensor(DType::kFloat32, shape));
}

std::vector<std::string> names(const Program& program) {
  std::vector<std::string> found;
  for (const auto& launch : program.launches) found.push_back(launch->name);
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
  const auto& call = std::get<LibraryCall>(program.launches[2]->call);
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
    EXPECT_EQ(program.launches[1]->dtype, expected);
    EXPECT_EQ(program.launches.back()->dtype, DType::kFloat32);
  }
}

TEST(CudaPlanner, AMaskStaysFloat32) {
  Example e;
  const Wire heads = input(e, {1, 128, 12, 64});
  const Wire mask = input(e, {1, 1, 1, 128}) * -1e30;
  const Program program = plan(planner_of(e, emit(Attention{}, {heads, heads, heads, mask}), {.is_fast = true}));
  EXPECT_EQ(program.launches.back()->name, "float16 attention");
  EXPECT_EQ(program.launches.end()[-2]->dtype, DType::kFloat32);
}

TEST(CudaPlanner, OlderGpusGetNoClusters) {
  const auto uses_cluster = [](int capability) {
    Example e;
    const Wire y = matmul(input(e, {32, 8192}), e.weights({8192, 64}));
    const Program program = plan(planner_of(e, y, {.capability = capability}));
    return std::get<KernelCall>(program.launches.at(0)->call).geometry.is_cluster != 0;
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
    for (const auto& launch : plan(planner, length).launches) sources.insert(std::get<KernelCall>(launch->call).source);
  }
  EXPECT_THAT(sources, SizeIs(3));
}

/// Two layers of a decoder, with a mask that is cut to the cache's length.
class CudaDecoder : public testing::Test {
 protected:
  static constexpr int64_t kHeads = 2;
  static constexpr int64_t kDepth = 64;

  static Planner make_planner() {
    Example e;
    Wire x = input(e, {1, Dim::unknown(), kHeads * kDepth});
    const Wire mask = input(e, {1, 1, 1, 1000}) * -1e4;
    Wires outputs;
    for (int layer = 0; layer < 2; ++layer) {
      const Wire heads =
          reshape(matmul(x, e.weights({kHeads * kDepth, kHeads * kDepth})), {1, x.dim(1), kHeads, kDepth});
      const Wire cache = concat({input(e, {1, kHeads, Dim::unknown(), kDepth}), transpose(heads, {0, 2, 1, 3})}, 2);
      const Wire keys = transpose(cache, {0, 2, 1, 3});
      const Wire mixed = emit(Attention{}, {heads, keys, keys, slice(mask, 3, 0, cache.dim(2))});
      x = relu(matmul(reshape(mixed, x.shape()), e.weights({kHeads * kDepth, kHeads * kDepth})));
      outputs.push_back(cache);
    }
    outputs.push_back(x);
    e.graph->set_outputs(outputs);
    return {e.graph, {}};
  }

  /// With no capacity, the caches are plain tensors.
  std::vector<Value> inputs(int64_t tokens, int64_t past, int64_t capacity) const {
    std::vector<Value> values;
    for (const Region::Input& given : region_.inputs) {
      if (given.wire.rank() == 3) {
        values.emplace_back(Tensor::empty(DType::kFloat32, {1, tokens, kHeads * kDepth}));
      } else if (given.wire.dim(1) == 1) {
        values.emplace_back(Tensor::empty(DType::kFloat32, {1, 1, 1, 1000}));
      } else {
        const Tensor block = Tensor::empty(DType::kFloat32, {1, kHeads, std::max(past, capacity), kDepth});
        values.emplace_back(capacity != 0 ? as_growing(block, 2, past) : block);
      }
    }
    return values;
  }

  const Planner planner_ = make_planner();
  const Region& region_ = planner_.stages().at(0).region;
  RegionPlanner steps_{planner_, region_};
};

/// All that a GPU would see of a program, but for where buffers lie. They are numbered as they first appear.
std::string trace(const Program& program) {
  std::map<int, size_t> numbers;
  std::string text = fmt::format("{} bytes of tables", program.tables.size());
  for (const auto& launch : program.launches) {
    const auto& kernel = std::get<KernelCall>(launch->call);
    text += fmt::format("\n{}{} {}:", kernel.source, join(kernel.geometry.grid), join(kernel.geometry.block));
    for (const auto& argument : kernel.arguments) {
      const auto* at = std::get_if<Address>(&argument);
      if (at == nullptr) {
        text += fmt::format(" {}", std::get<uint64_t>(argument));
      } else if (at->base == Address::Base::kBuffer) {
        text += fmt::format(" buffer {}+{}", numbers.emplace(at->index, numbers.size()).first->second, at->offset);
      } else {
        text += fmt::format(" weight {}+{}", at->index, at->offset);
      }
    }
  }
  return text;
}

TEST_F(CudaDecoder, ACacheWithRoomIsNotCopied) {
  const Program program = steps_.plan(inputs(1, 300, 600));
  for (const auto& launch : program.launches) EXPECT_LE(launch->shape.count(), 1000) << launch->name;
  EXPECT_LT(program.arena_bytes, 300 * kDepth * 4);
  const Port& cache = program.outputs.at(0);
  EXPECT_EQ(cache.shape, Shape({1, kHeads, 301, kDepth}));
  EXPECT_EQ(cache.address, program.inputs.at(cache.growth.value().input.value()).address);
}

TEST_F(CudaDecoder, AFullCacheMovesToABlockOfTwiceItsLength) {
  const Growth growth = steps_.plan(inputs(1, 300, 300)).outputs.at(0).growth.value();
  EXPECT_EQ(growth.capacity, 602);
  EXPECT_FALSE(growth.input);
}

TEST_F(CudaDecoder, AStepPlansOnlyWhatSeesTheLength) {
  const Program before = steps_.plan(inputs(1, 300, 600));
  Program after = steps_.plan(inputs(1, 301, 600));
  std::erase_if(after.launches, [&](const auto& launch) { return std::ranges::count(before.launches, launch) != 0; });
  EXPECT_THAT(names(after), ElementsAre("elementwise", "thin attention", "elementwise", "thin attention"));
}

TEST_F(CudaDecoder, EarlierPlansLeaveNoTrace) {
  std::mt19937 random(0);
  const auto one_of = [&](std::vector<int64_t> choices) { return choices[random() % choices.size()]; };
  for (int round = 0; round < 200; ++round) {
    const int64_t past = one_of({0, 1, 7, 8, 300, 999});
    const int64_t capacity = past == 0 ? 0 : one_of({0, past, past + 1, 2 * past});
    const int64_t tokens = one_of({0, 1, 1, 1, 3, 40});
    const std::vector<Value> given = inputs(tokens, past, capacity);
    if (past + tokens > 1000) {  // The mask is too short.
      EXPECT_THROW(steps_.plan(given), Error);
    } else {
      ASSERT_EQ(trace(steps_.plan(given)), trace(RegionPlanner(planner_, region_).plan(given))) << "round " << round;
    }
  }
}

TEST(CudaPlanner, NamesStayOutOfKernels) {
  Example e;
  e.graph->set_origin(std::make_shared<Origin>(Origin{{"intruder"}}));
  const Wire indices = e.graph->add_input(Type::tensor(DType::kInt64, {300}), "intruder");
  const Wire y = emit(Gather{0}, {e.weights({50, 8}), indices / indices});
  y.set_name("intruder");
  const Program program = plan(planner_of(e, y));
  ASSERT_THAT(program.faults, SizeIs(2));
  EXPECT_THAT(trace(program), Not(HasSubstr("intruder")));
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

#include "runtime/schedule.h"

#include <gmock/gmock.h>

#include "cpu/device.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "support/compare.h"
#include "support/errors.h"
#include "support/example.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using testing::SizeIs;

std::shared_ptr<const Device> tuned_device() { return cpu::make_device(cpu::chosen_isa(), 1); }

/// Checks the results too.
std::vector<std::string> kernels_for(Example& e, const Wires& outputs) {
  e.graph->set_outputs(outputs);
  const std::vector<Tensor> expected = Runner(e.graph).run(e.inputs);
  Runner tuned(tuned_device(), e.graph);
  const std::vector<Tensor> actual = tuned.run_into(e.inputs, expected);
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(is_close(actual[i], expected[i])) << "output " << i;
  return tuned.kernels();
}

int64_t arena_bytes(const Example& e) {
  const auto plan = std::static_pointer_cast<const Plan>(tuned_device()->compile(e.graph));
  RunContext run;
  InputShapes shapes;
  note_shapes(*plan, e.inputs, shapes);
  return specialize(*plan, shapes, run)->arena_bytes;
}

TEST(Schedule, TurnsViewsAndShapeArithmeticIntoStrides) {
  Example e;
  const Wire x = e.free_input({4, 6, 8});
  const Wire rows = reshape(x, {x.dim(0) * x.dim(1), x.dim(2)});
  EXPECT_THAT(kernels_for(e, {unsqueeze(softmax(slice(rows, 1, 1, -1), -1), {0})}), ElementsAre("softmax"));
  EXPECT_EQ(arena_bytes(e), 0);
}

TEST(Schedule, CopiesOnceForAllReadersThatCannotTakeAView) {
  Example e;
  const Wire x = reshape(transpose(e.input({6, 8}), {1, 0}), {4, 12});
  EXPECT_THAT(kernels_for(e, {softmax(x, -1), -x}), ElementsAre("transpose", "softmax", "negate"));
}

TEST(Schedule, WritesPartsStraightIntoNestedConcatenations) {
  Example e;
  const Wire x = e.input({5, 7});
  const Wire inner = concat({-x, softmax(x, -1)}, 1);
  const Wire reshaped = reshape(matmul(x, e.weights({7, 28})), {10, 14});
  EXPECT_THAT(kernels_for(e, {concat({inner, reshaped}, 0)}), AllOf(SizeIs(3), Not(Contains("copy"))));
  EXPECT_EQ(arena_bytes(e), 0);
}

TEST(Schedule, CopiesNothingOntoItself) {
  Example e;
  const Wire x = e.input({5, 7});
  const Wire y = concat({reshape(-x, {5, 1, 7}), reshape(softmax(x, -1), {5, 1, 7})}, 1);
  EXPECT_THAT(kernels_for(e, {y}), Not(Contains("copy")));
}

TEST(Schedule, CopiesWhatIsNeededInTwoPlaces) {
  Example e;
  const Wire x = e.input({5, 7});
  const Wire y = -x;
  EXPECT_THAT(kernels_for(e, {concat({y, y}, 0), y, y, x, e.weights({300})}), Contains("copy").Times(5));
}

TEST(Schedule, OverwritesOnlyWhatNothingReadsAgain) {
  constexpr int64_t kBytes = sizeof(float) * 16 * 16;
  for (const bool is_read_again : {false, true}) {
    Example e;
    const Wire first = -e.input({16, 16});
    const Wire view = slice(first, 0, 0, 1);
    const Wire total = reduce(ReduceKind::kSum, softmax(softmax(first, -1), -1), {0});
    kernels_for(e, is_read_again ? Wires{total, view} : Wires{total});
    EXPECT_EQ(arena_bytes(e), is_read_again ? 2 * kBytes : kBytes);
  }
}

TEST(Schedule, ServesMoreShapesThanItRemembersAndSurvivesAWrongOne) {
  Example e;
  e.graph->set_outputs({softmax(matmul(e.free_input({1, 8}), e.weights({8, 5})), 0)});
  Runner reference(e.graph);
  Runner tuned(tuned_device(), e.graph);
  for (int run = 0; run < 200; ++run) {
    const std::vector<Value> inputs = {e.random.tensor({e.random.integer(0, 40), 8})};
    ASSERT_TRUE(is_close(tuned.run(inputs)[0], reference.run(inputs)[0]));
    ASSERT_THAT([&] { tuned.run(std::vector<Value>{e.random.tensor({2, 9})}); }, fails_with("9"));
  }
}

// With no rows, -1 comes to 0 where the symbols said 4. Fused steps must not go by what the symbols said.
TEST(Schedule, ChecksTheOperandsOfFusedSteps) {
  using Fused = Wire (*)(Example&, Wire row);
  const Fused cases[] = {
      [](Example& e, Wire row) { return matmul(e.input({1, 3}), e.weights({3, 4})) + row; },
      [](Example& e, Wire row) { return matmul(e.input({2, 3}), e.weights({3, 4})) * row; },
      [](Example& e, Wire row) { return emit(Normalize{}, {e.input({2, 4})}) * row; },
  };
  for (const Fused build : cases) {
    Example e;
    e.inputs.emplace_back(e.random.tensor({0, 2, 2}));
    const Wire x = e.graph->add_input(Type::tensor(DType::kFloat32, {Dim::unknown(), 2, 2}));
    const Wire rows = emit(Reshape{}, {x, e.graph->sizes({x.dim(0), -1})});
    e.graph->set_outputs({build(e, reduce(ReduceKind::kSum, rows, {0}))});
    EXPECT_THROW(Runner(e.graph).run(e.inputs), Error);
    EXPECT_THROW(Runner(tuned_device(), e.graph).run(e.inputs), Error);
  }
}

}  // namespace
}  // namespace runnel::test

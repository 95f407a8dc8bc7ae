#include "cpu/device.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "runtime/reference.h"
#include "support/compare.h"
#include "support/errors.h"
#include "support/example.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

std::array<std::shared_ptr<const Device>, 2> both_devices() {
  return {make_reference_device(1), cpu::make_device(cpu::chosen_isa(), 1)};
}

TEST(Subgraphs, FailOnlyWhenAFaultyBranchIsTaken) {
  const Tensor table = Random(0).tensor({3, 1000});
  const auto row_of_table = [&](int64_t index) {
    const auto branch = std::make_shared<Graph>();
    branch->set_outputs({gather(branch->constant(table), branch->size(index), 0)});
    return branch;
  };
  Example e;
  e.graph->set_outputs(e.graph->add(If{row_of_table(0), row_of_table(3)}, {e.feed(Tensor::scalar(true))}));
  for (const auto& device : both_devices()) {
    Runner runner(device, e.graph);
    EXPECT_THAT([&] { runner.run(std::vector<Value>{Tensor::scalar(false)}); }, fails_with("index 3 is outside"));
    EXPECT_TRUE(is_same(runner.run(e.inputs)[0], table.strided({1000})));
  }
}

TEST(Subgraphs, GiveAnEmptyStackTheSizesOfItsItems) {
  Example e;
  const Wire rounds = e.feed(Tensor::scalar<int64_t>(0));
  const Wire x = e.free_input({5});
  const auto body = std::make_shared<Graph>();
  body->add_input(rounds.type());
  const Wire go_on = body->add_input(Type::tensor(DType::kBool, {}));
  body->set_outputs({go_on, -body->add_input(x.type())});
  const Wire stack = emit(Loop{body, 0}, {rounds, Wire(), x});
  e.graph->set_outputs({reduce(ReduceKind::kSum, stack, {0})});
  for (const auto& device : both_devices()) {
    EXPECT_TRUE(is_same(Runner(device, e.graph).run(e.inputs)[0], Tensor::zeros(DType::kFloat32, {1, 5})));
  }
}

TEST(Subgraphs, SwapCarriedValuesWithoutOverwritingEither) {
  Example e;
  const Wire a = e.feed(Tensor::of<float>({0}, {1}));
  const Wire b = e.feed(Tensor::of<float>({1}, {1}));
  const auto body = std::make_shared<Graph>();
  body->add_input(Type::tensor(DType::kInt64, {}));
  const Wire go_on = body->add_input(Type::tensor(DType::kBool, {}));
  const Wire previous = body->add_input(a.type());
  const Wire latest = body->add_input(b.type());
  body->set_outputs({go_on, latest, previous + latest, latest});
  e.graph->set_outputs(e.graph->add(Loop{body, 2}, {e.graph->size(7), Wire(), a, b}));
  for (const auto& device : both_devices()) {
    const std::vector<Tensor> outputs = Runner(device, e.graph).run(e.inputs);
    EXPECT_TRUE(is_same(outputs[1], Tensor::of<float>({21}, {1})));
    EXPECT_TRUE(is_same(outputs[2], Tensor::of<float>({1, 1, 2, 3, 5, 8, 13}, {7, 1})));
    EXPECT_EQ(e.inputs[0].values<float>()[0], 0);
  }
}

}  // namespace
}  // namespace runnel::test

// What decoding costs, seen from inside: how often a cache moves, and how often steps are prepared.
#include <gtest/gtest.h>

#include "cpu/device.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/splice.h"
#include "runtime/schedule_cache.h"
#include "runtime/session.h"
#include "support/example.h"

namespace runnel::test {
namespace {

std::shared_ptr<const Plan> plan_for(const Example& e) {
  return std::static_pointer_cast<const Plan>(cpu::make_device(cpu::chosen_isa(), 1)->compile(e.graph));
}

/// Counts the bytes of a graph's first output whenever they turn up at a new address.
class MoveCounter final : public Executable {
 public:
  MoveCounter(std::shared_ptr<const Executable> inner, size_t& bytes) : inner_(std::move(inner)), bytes_(bytes) {}

  std::unique_ptr<Execution> start() const override { return std::make_unique<Counting>(inner_->start(), bytes_); }

 private:
  class Counting final : public Execution {
   public:
    Counting(std::unique_ptr<Execution> inner, size_t& bytes) : inner_(std::move(inner)), bytes_(bytes) {}

    bool takes_growing_tensors() const override { return inner_->takes_growing_tensors(); }

    void run(std::span<const Value> inputs, std::span<Value> outputs, RunContext& run) override {
      inner_->run(inputs, outputs, run);
      const Tensor& past = inputs[0].tensor();
      if (past.data() != last_) bytes_ += past.byte_size();
      last_ = outputs[0].tensor().data();
      bytes_ += outputs[0].tensor().byte_size() - (last_ == past.data() ? past.byte_size() : 0);
    }

   private:
    std::unique_ptr<Execution> inner_;
    size_t& bytes_;
    const std::byte* last_ = nullptr;
  };

  std::shared_ptr<const Executable> inner_;
  size_t& bytes_;
};

TEST(CarriedCache, CopiesAtMostThreeTimesItsFinalSize) {
  constexpr int64_t kSteps = 2048;
  using Append = Wire (*)(Wire past, Wire row);
  const Append cases[] = {
      [](Wire past, Wire row) { return concat({past, row}, 2); },
      [](Wire past, Wire row) {
        return emit(Splice{}, {past, row, past.graph().sizes({past.dim(2)}), past.graph().size(past.dim(2) + 1)});
      },
  };
  for (const Append append : cases) {
    Example e;
    const Wire past = e.graph->add_input(Type::tensor(DType::kFloat32, {1, 8, Dim::unknown(), 64}));
    e.graph->set_outputs({append(past, e.input({1, 8, 1, 64}))});

    size_t bytes = 0;
    LoadedModel model;
    model.signature.inputs.resize(2);
    model.signature.inputs[0].name = "past";
    model.signature.inputs[1].name = "row";
    model.signature.outputs.emplace_back().name = "present";
    model.device = cpu::make_device(cpu::chosen_isa(), 1);
    model.executable = std::make_shared<MoveCounter>(plan_for(e), bytes);
    SessionState session(model, nullptr);
    session.carry("present", "past", Tensor::empty(DType::kFloat32, {1, 8, 0, 64}));
    for (int step = 0; step < kSteps; ++step) {
      const std::array row = {Input{"row", Tensor::of(std::vector(512, static_cast<float>(step)), {1, 8, 1, 64})}};
      session.run(row, {});
    }

    const Value state = session.state("past");
    ASSERT_EQ(state.shape(), Shape({1, 8, kSteps, 64}));
    EXPECT_LE(bytes, 3 * state.tensor().byte_size());
    const std::span<const float> values = state.values<float>();
    for (int64_t i = 0; i < std::ssize(values); ++i) ASSERT_EQ(values[i], i / 64 % kSteps);
  }
}

/// The sum of a vector of any length, and then some steps on that sum or, if `all_depend`, on the vector.
Example sum_and_steps(bool all_depend) {
  Example e;
  Wire y = e.free_input({1});
  if (!all_depend) y = reduce(ReduceKind::kSum, y, {0});
  for (int i = 0; i < 3; ++i) y = unary(UnaryKind::kTan, y);
  e.graph->set_outputs({y});
  return e;
}

/// The input's size in the schedule for each length in turn.
std::vector<int64_t> scheduled_sizes(const Example& e, std::initializer_list<int64_t> lengths) {
  const std::shared_ptr<const Plan> plan = plan_for(e);
  ScheduleCache cache(*plan);
  RunContext run;
  std::vector<int64_t> sizes;
  for (const int64_t length : lengths) {
    const std::array<Value, 1> inputs = {Tensor::zeros(DType::kFloat32, {length})};
    sizes.push_back(cache.for_inputs(inputs, run).input_shapes[0][0]);
  }
  return sizes;
}

TEST(ScheduleCache, LeavesAChangingSizeOpenUntilItSettles) {
  EXPECT_EQ(scheduled_sizes(sum_and_steps(false), {2, 3, 4, 5, 5, 6, 2}),
            std::vector<int64_t>({2, kOpenSize, kOpenSize, kOpenSize, 5, kOpenSize, 2}));
}

TEST(ScheduleCache, SpecializesForASizeThatMostStepsDependOn) {
  EXPECT_EQ(scheduled_sizes(sum_and_steps(true), {2, 3, 4}), std::vector<int64_t>({2, 3, 4}));
}

}  // namespace
}  // namespace runnel::test

#include "runtime/check/checking_device.h"

#include <gmock/gmock.h>

#include "base/elements.h"
#include "cpu/device.h"
#include "graph/rewrite.h"
#include "ops/control.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "runtime/plan.h"
#include "support/example.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

/// Runs a step, and then makes one element of its result wrong.
class SpoiledStep final : public Step {
 public:
  explicit SpoiledStep(std::unique_ptr<const Step> right) : right_(std::move(right)) {}

  Task prepare(const EvalContext& operands) const override {
    const Task right = right_->prepare(operands);
    return {"spoiled " + right.kernel, [right](const EvalContext& c) {
              right.run(c);
              c.output().data<float>()[1] += 0.05F;
            }};
  }

 private:
  std::unique_ptr<const Step> right_;
};

/// The CPU with further rules, and with a wrong kernel for the steps that come from one source node.
class PlantedDevice final : public Device {
 public:
  PlantedDevice(Rules rules, std::string spoiled_node) : rules_(std::move(rules)), spoiled_(std::move(spoiled_node)) {}

  std::shared_ptr<const Executable> compile(std::shared_ptr<const Graph> graph) const override {
    const auto right = std::static_pointer_cast<const Plan>(cpu_->compile(rewrite(graph, rules_)));
    StepSource source = right->source;
    source.make_step = [this, make = source.make_step](const Node& node) -> std::unique_ptr<const Step> {
      std::unique_ptr<const Step> step = make(node);
      if (!step || std::ranges::count(node.origin->nodes, spoiled_) == 0) return step;
      return std::make_unique<SpoiledStep>(std::move(step));
    };
    return std::make_shared<Plan>(shared_from_this(), right->graph, source, 1);
  }

 private:
  std::shared_ptr<const Device> cpu_ = cpu::make_device(cpu::chosen_isa(), 1);
  Rules rules_;
  std::string spoiled_;
};

const Rule kWrongRule = rule<Unary>("tanh-as-sine", [](const Unary& op, const Node& node) {
  return op.kind == UnaryKind::kTanh ? emit(Unary{UnaryKind::kSin}, node.inputs) : Wire();
});

/// A fusion whose only evaluation is a wrong kernel, which agrees with itself.
struct FusedSoftmax {
  static constexpr std::string_view kName = "FusedSoftmax";
  static constexpr Traits kTraits{.evaluated_by_kernel = true};

  Type infer(const InferContext& c) const { return c.tensor(0).plain(); }
  void eval(const EvalContext& c) const { Softmax{.axis = 0}.eval(c); }
};

void name_next(Example& e, const std::string& name) { e.graph->set_origin(std::make_shared<Origin>(Origin{{name}})); }

/// Three steps on the CPU: two layers with their activations fused, and a softmax.
Wire network(Example& e) {
  Wire x = e.input({1, 6, 6, 8});
  name_next(e, "conv");
  x = emit(Conv{square_window(3)}, {x, e.weights({8, 3, 3, 8}, 0.2)});
  name_next(e, "sigmoid");
  x = emit(Unary{UnaryKind::kSigmoid}, {x});
  name_next(e, "dense");
  x = matmul(reshape(x, {4, 72}), e.weights({72, 10}, 0.3));
  name_next(e, "tanh");
  x = emit(Unary{UnaryKind::kTanh}, {x});
  name_next(e, "softmax");
  return emit(Softmax{1}, {x});
}

check::Findings check(Example& e, Wire output, const Rules& rules = {}, const std::string& spoiled_node = "") {
  e.graph->set_outputs({output});
  check::Findings findings;
  Runner(check::make_checking_device(std::make_shared<PlantedDevice>(rules, spoiled_node), {}, findings), e.graph)
      .run(e.inputs);
  return findings;
}

TEST(CheckingDevice, PassesTheFusedStepsOfARightDevice) {
  Example e;
  const check::Findings findings = check(e, network(e));
  EXPECT_FALSE(findings.fault);
  EXPECT_EQ(findings.steps, 3);
  EXPECT_GE(findings.rewrites, 4);
}

TEST(CheckingDevice, NamesAWrongRuleAndTheFusedStepThatHoldsIt) {
  Example e;
  const check::Fault fault = check(e, network(e), {kWrongRule}).fault.value();
  EXPECT_EQ(fault.cause, check::Fault::Cause::kRule);
  EXPECT_EQ(fault.rule, "tanh-as-sine");
  EXPECT_THAT(fault.kernel, HasSubstr("product"));
  EXPECT_THAT(fault.origin.nodes, IsSupersetOf({"dense", "tanh"}));
  EXPECT_THAT(fault.origin.nodes, Not(Contains("conv")));
}

TEST(CheckingDevice, NamesAWrongKernelWithItsNodesAndRules) {
  Example e;
  const check::Fault fault = check(e, network(e), {}, "dense").fault.value();
  EXPECT_EQ(fault.cause, check::Fault::Cause::kKernel);
  EXPECT_THAT(fault.kernel, HasSubstr("spoiled"));
  EXPECT_THAT(fault.origin.nodes, IsSupersetOf({"dense", "tanh"}));
  EXPECT_FALSE(fault.origin.rules.empty());
  EXPECT_NEAR(fault.difference.largest, 0.05, 1e-5);
}

TEST(CheckingDevice, NamesTheStepOfAFusionThatHasNoPlainEvaluation) {
  const Rule fuse =
      rule<Softmax>("fuse", [](const Softmax& /*op*/, const Node& node) { return emit(FusedSoftmax{}, node.inputs); });
  Example e;
  const check::Fault fault = check(e, network(e), {fuse}).fault.value();
  EXPECT_EQ(fault.cause, check::Fault::Cause::kFusion);
  EXPECT_EQ(fault.kernel, "FusedSoftmax");
  EXPECT_EQ(fault.rule, "fuse");
  EXPECT_THAT(fault.origin.nodes, ElementsAre("softmax"));
}

TEST(CheckingDevice, NamesTheEarlierOfTwoFaults) {
  Example early;
  EXPECT_THAT(check(early, network(early), {kWrongRule}, "conv").fault->origin.nodes, ElementsAre("conv", "sigmoid"));
  Example late;
  EXPECT_EQ(check(late, network(late), {kWrongRule}, "softmax").fault->rule, "tanh-as-sine");
}

TEST(CheckingDevice, FindsAFaultThatTheOutputsHide) {
  Example e;
  const Wire hidden = emit(Unary{UnaryKind::kSign}, {network(e)});
  EXPECT_EQ(check(e, hidden, {kWrongRule}).fault->rule, "tanh-as-sine");
}

TEST(CheckingDevice, LooksInsideBranches) {
  Example branch;
  branch.graph->set_outputs({network(branch)});
  const auto check_branch = [&](const Rules& rules, const std::string& spoiled_node) {
    Example e;
    const Wires inputs = {e.feed(Tensor::scalar(true)), e.feed(branch.inputs[0].tensor())};
    return check(e, emit(If{branch.graph, branch.graph}, inputs), rules, spoiled_node).fault.value();
  };
  EXPECT_EQ(check_branch({kWrongRule}, "").rule, "tanh-as-sine");
  EXPECT_THAT(check_branch({}, "softmax").origin.nodes, ElementsAre("softmax"));
}

TEST(CheckingDevice, AllowsForRoundingThatCancellationMagnifies) {
  const Rule cancel = rule<Binary>("cancel", [](const Binary& op, const Node& node) {
    return op.kind == BinaryKind::kSubtract ? node.input(0).operand(0) : Wire();
  });
  Example e;
  const check::Findings findings = check(e, (e.input({100}) + 1e5) - 1e5, {cancel});
  EXPECT_EQ(findings.rewrites, 1);
  EXPECT_FALSE(findings.fault);
}

TEST(Difference, AllowsAFewCodesToBeOneStepOff) {
  const auto is_allowed = [](DType dtype, int count, int64_t by) {
    std::vector<int64_t> codes(1000, 7);
    const Tensor expected = tensor_of(dtype, {1000}, codes);
    std::fill_n(codes.begin(), count, 7 + by);
    return is_rounding(check::measure(expected, tensor_of(dtype, {1000}, codes)), Precision::kFull);
  };
  EXPECT_TRUE(is_allowed(DType::kUint8, 5, 1));
  EXPECT_TRUE(is_allowed(DType::kInt16, 5, -1));
  EXPECT_FALSE(is_allowed(DType::kUint8, 500, -1));  // As when a kernel truncates.
  EXPECT_FALSE(is_allowed(DType::kInt8, 1, 9));
  EXPECT_FALSE(is_allowed(DType::kInt64, 1, 1));
}

TEST(Difference, NeverAllowsANanInPlaceOfANumber) {
  const check::Difference difference =
      check::measure(Tensor::of({1.0F, 2.0F}, {2}), Tensor::of({1.0F, std::numeric_limits<float>::quiet_NaN()}, {2}));
  EXPECT_FALSE(is_rounding(difference, Precision::kFast));
}

}  // namespace
}  // namespace runnel::test

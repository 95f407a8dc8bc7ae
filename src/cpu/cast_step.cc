#include "cpu/steps.h"

namespace runnel::cpu {
namespace {

class CastStep final : public Step {
 public:
  CastStep(const Target& target, Kernels::Convert convert) : target_(target), convert_(convert) {}

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"cast", [this](const EvalContext& c) {
              c.run().for_ranges(c.output().size(), target_.pass_nanoseconds(2), [&](Range part, int /*seat*/) {
                const auto start = [&](const Tensor& tensor) {
                  return tensor.data() + part.begin * element_size(tensor.dtype());
                };
                convert_(start(c.input(0)), start(c.output()), part.size());
              });
            }};
  }

 private:
  const Target& target_;
  Kernels::Convert convert_;
};

}  // namespace

StepPtr make_step(const Target& target, const Cast& op, const Node& node) {
  const Kernels::Convert convert =
      op.saturate && op.to == DType::kFloat16 ? nullptr : target.kernels.converter(node.input(0).dtype(), op.to);
  return convert != nullptr ? std::make_unique<CastStep>(target, convert) : nullptr;
}

}  // namespace runnel::cpu

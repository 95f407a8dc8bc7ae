#include "cpu/attention/heads.h"
#include "cpu/steps.h"
#include "rewrite/caches.h"

namespace runnel::cpu {
namespace {

class AttentionStep final : public Step {
 public:
  AttentionStep(const Target& target, const Attention& op) : target_(target), op_(op) {}

  Access reads(int input) const override { return input == Attention::kOffsets ? Access::kDense : Access::kUnitStride; }
  Access writes() const override { return Access::kUnitStride; }

  Task prepare(const EvalContext& operands) const override {
    constexpr int64_t kFewQueries = 8;  // With more, the faster products repay the packing.
    if (operands.output().dim(1) <= kFewQueries) {
      return {"attention [direct]", [this](const EvalContext& c) { attend_directly({target_, op_, c}); }};
    }
    return {"attention [blocks]", [this](const EvalContext& c) { attend_in_blocks({target_, op_, c}); }};
  }

 private:
  const Target& target_;
  const Attention& op_;
};

Wire read_narrow_cache(const Target& target, const Node& node) {
  if (node.op.as<Attention>() == nullptr || !is_float_work(node)) return {};
  if (target.kernels.converter(DType::kFloat16, DType::kFloat32) == nullptr) return {};
  return attend_to_narrow_cache(node);
}

}  // namespace

StepPtr make_step(const Target& target, const Attention& op, const Node& /*node*/) {
  return std::make_unique<AttentionStep>(target, op);
}

Rule narrow_cache_rule(const Target& target) { return rule("read-narrow-cache", target, read_narrow_cache); }

}  // namespace runnel::cpu

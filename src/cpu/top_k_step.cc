// TopK along the last axis. The k-th best of the blocks' extremes is a bar that few blocks reach, and only those are
// read element by element.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>

#include "cpu/typed_steps.h"

namespace runnel::cpu {
namespace {

class TopKStep final : public Step {
 public:
  TopKStep(const Target& target, const TopK& op)
      : target_(target),
        op_(op),
        sign_(op.largest ? 1 : -1),
        find_extremes_(
            target.kernels.reduce_rows[static_cast<size_t>(op.largest ? Reduction::kMax : Reduction::kMin)]) {}

  Task prepare(const EvalContext& operands) const override {
    const int64_t size = operands.input(0).dim(-1);
    const int64_t k = operands.output().dim(-1);
    if (size / kBlock < 2 * k) return {op_.describe(), [this](const EvalContext& c) { op_.eval(c); }};

    return {op_.describe() + " by blocks", [=, this](const EvalContext& c) {
              std::atomic<bool> has_nan = false;
              const double nanoseconds = 20 + target_.pass_nanoseconds(static_cast<double>(size));
              c.run().for_ranges(c.output().size() / k, nanoseconds, [&](Range rows, int /*seat*/) {
                Work work;
                for (int64_t row = rows.begin; row < rows.end; ++row) {
                  const std::span values(c.input(0).data<float>() + row * size, size);
                  if (!choose(values, std::span(c.output().data<int64_t>() + row * k, k), work)) has_nan = true;
                }
              });
              if (has_nan) op_.eval(c);
            }};
  }

 private:
  static constexpr int64_t kBlock = 64;

  struct Work {
    std::vector<float> extremes;
    std::vector<float> ranked;
    std::vector<std::pair<float, int64_t>> candidates;  // The best sorts first.
  };

  /// False for a row with NaN in it, which has an order of its own.
  bool choose(std::span<const float> values, std::span<int64_t> best, Work& work) const {
    const int64_t whole = std::ssize(values) / kBlock;
    const int64_t rest = std::ssize(values) % kBlock;
    work.extremes.resize(whole + (rest != 0 ? 1 : 0));
    find_extremes_({values.data(), kBlock}, {whole, kBlock}, sign_, work.extremes.data());
    if (rest != 0) find_extremes_({values.data() + whole * kBlock, 0}, {1, rest}, sign_, &work.extremes.back());
    if (std::ranges::any_of(work.extremes, [](float extreme) { return std::isnan(extreme); })) return false;

    work.ranked = work.extremes;
    std::ranges::nth_element(work.ranked, work.ranked.begin() + std::ssize(best) - 1, std::greater());
    const float bar = work.ranked[best.size() - 1];
    work.candidates.clear();
    for (int64_t index = 0; index < std::ssize(work.extremes); ++index) {
      if (work.extremes[index] < bar) continue;
      for (int64_t i = index * kBlock; i < std::min((index + 1) * kBlock, std::ssize(values)); ++i) {
        if (sign_ * values[i] >= bar) work.candidates.emplace_back(-sign_ * values[i], i);
      }
    }
    std::ranges::partial_sort(work.candidates, work.candidates.begin() + std::ssize(best));
    for (size_t i = 0; i < best.size(); ++i) best[i] = work.candidates[i].second;
    return true;
  }

  const Target& target_;
  const TopK& op_;
  float sign_;
  Kernels::Reduce find_extremes_;
};

}  // namespace

StepPtr make_step(const Target& target, const TopK& op, const Node& node) {
  if (is_arg_extreme(op, node)) return make_arg_extreme_step(target, op, node);
  const bool suits = node.input(0).dtype() == DType::kFloat32 && op.axis == node.input(0).rank() - 1;
  return suits ? std::make_unique<TopKStep>(target, op) : nullptr;
}

}  // namespace runnel::cpu

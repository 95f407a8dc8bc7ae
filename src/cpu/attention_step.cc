// Attention, a block of one head's queries at a time, so that the scores never leave the cache.
#include <algorithm>

#include "cpu/steps.h"
#include "cpu/tile_driver.h"

namespace runnel::cpu {
namespace {

/// The matrix of one batch item and head, in which an axis of size 1 repeats.
Rows matrix_of(const Tensor& tensor, int64_t item, int head_axis, int64_t head) {
  const auto stride = [&](int axis) { return tensor.dim(axis) == 1 ? 0 : tensor.strides()[axis]; };
  return {tensor.data<float>() + item * stride(0) + head * stride(head_axis), stride(3 - head_axis)};
}

class AttentionStep final : public Step {
 public:
  AttentionStep(const Target& target, const Attention& op) : target_(target), op_(op) {}

  Access reads(int /*input*/) const override { return Access::kUnitStride; }
  Access writes() const override { return Access::kUnitStride; }

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"attention", [this](const EvalContext& c) { run(c); }};
  }

 private:
  void run(const EvalContext& c) const {
    const Tensor& y = c.output();
    const Tensor& keys = c.input(Attention::kKeys);
    const int64_t heads = y.dim(0) * y.dim(2);
    const auto multiplies =
        static_cast<double>(heads * (y.dim(1) + 8)) * static_cast<double>(keys.dim(1) * (keys.dim(3) + y.dim(3)));
    const int threads = c.run().threads_for(target_.product_nanoseconds(multiplies));
    // Heads are cut up only as far as the threads need, since each part packs the keys and values again.
    const int64_t parts =
        heads % threads == 0 ? 1 : std::min(ceil_div(int64_t{4} * threads, heads), ceil_div(y.dim(1), 24));
    parallel_for(heads * parts, threads, [&](int64_t task, int seat) {
      const int64_t head = task / parts;
      attend(c, head / y.dim(2), head % y.dim(2), part_of(y.dim(1), parts, task % parts), seat);
    });
  }

  void attend(const EvalContext& c, int64_t item, int64_t head, Range queries, int seat) const {
    const Kernels& kernels = target_.kernels;
    const Tensor& keys = c.input(Attention::kKeys);
    const int64_t length = keys.dim(1);
    const Panels key_panels(target_, keys.dim(3), length);
    const Panels value_panels(target_, length, c.output().dim(3));
    const int64_t score_stride = round_up(length, 32) + 16;  // Odd in cache lines, so that rows use all the sets.
    constexpr int64_t kBlock = 24;

    auto* packed_keys = c.run().scratch<float>(seat, key_panels.size() + value_panels.size() + kBlock * score_stride);
    float* packed_values = packed_keys + key_panels.size();
    const Rows scores{packed_values + value_panels.size(), score_stride};
    const int64_t key_head = head / (c.output().dim(2) / keys.dim(2));
    const Rows k = matrix_of(keys, item, 2, key_head);
    const Rows v = matrix_of(c.input(Attention::kValues), item, 2, key_head);
    pack(kernels, {k.data, 1, k.stride}, key_panels, packed_keys);
    pack(kernels, {v.data, v.stride, 1}, value_panels, packed_values);

    const Rows q = matrix_of(c.input(Attention::kQueries), item, 2, head);
    const Rows y = matrix_of(c.output(), item, 2, head);
    Operand mask{};
    if (c.has(Attention::kMask))
      mask = {matrix_of(c.input(Attention::kMask), item, 1, head), c.input(Attention::kMask).dim(3) == 1};
    for (int64_t first = queries.begin; first < queries.end; first += kBlock) {
      const int64_t rows = std::min(kBlock, queries.end - first);
      multiply(target_, {q.from(first), rows, packed_keys, key_panels, scores}, key_panels.all());
      kernels.softmax({.input = scores,
                       .output = scores,
                       .extent = {rows, length},
                       .scale = static_cast<float>(op_.scale),
                       .mask = mask.from(first, 0),
                       .zero_if_all_masked = op_.zero_if_all_masked});
      multiply(target_, {scores, rows, packed_values, value_panels, y.from(first)}, value_panels.all());
    }
  }

  const Target& target_;
  const Attention& op_;
};

}  // namespace

StepPtr make_step(const Target& target, const Attention& op, const Node& /*node*/) {
  return std::make_unique<AttentionStep>(target, op);
}

}  // namespace runnel::cpu

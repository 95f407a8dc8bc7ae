#include "cuda/planner.h"

#include <map>

#include "base/range.h"
#include "ops/attention.h"
#include "rewrite/caches.h"
#include "rewrite/rules.h"

namespace runnel::cuda {
namespace {

Axes order_of(const Weight& weight) {
  return weight.form.order.empty() ? identity_order(weight.wire.rank()) : weight.form.order;
}

/// The weight with its axes in their usual order.
Term term_of(const Weight& weight, int index) {
  const Axes order = order_of(weight);
  Shape shape = Layout::dense(shape_of(weight.wire.shape())).permuted(order).shape;
  if (weight.form.is_in_chunks) shape.back() = round_up(shape.back(), chunk_size(weight.form.stored_as));
  return {.dtype = weight.wire.dtype(),
          .layout = Layout::dense(shape).permuted(inverse_order(order)),
          .address = {Address::Base::kWeight, index},
          .stored_as = weight.form.stored_as};
}

std::shared_ptr<const Graph> optimize_for_gpu(std::shared_ptr<const Graph> lowered) {
  const auto read_narrow_cache = [](const Attention& /*op*/, const Node& node) { return attend_to_narrow_cache(node); };
  const auto optimized =
      optimize(rewrite(std::move(lowered), Rules{attention_offsets_as_mask()}), /*widen_halves=*/true);
  return rewrite(optimized, Rules{rule("read-narrow-cache", +read_narrow_cache)});
}

}  // namespace

Planner::Planner(std::shared_ptr<const Graph> lowered, const Target& target)
    : graph_(optimize_for_gpu(std::move(lowered))),
      target_(target),
      partition_(partition(*graph_)),
      facts_(graph_->node_count()),
      readers_(graph_->edge_count()),
      feeds_product_(graph_->edge_count()) {
  find_weights();
  find_readers();
}

std::optional<Term> Planner::weight_term(const Node& node, int input) const {
  const int index = facts_[node.id].weights[input];
  return index >= 0 ? std::optional(term_of(weights_[index], index)) : std::nullopt;
}

void Planner::find_weights() {
  std::map<std::pair<int, WeightForm>, int> indices;
  for (const Node* node : graph_->nodes()) {
    if (partition_.sites[node->id] != Site::kGpu) continue;
    const Lowering* lowering = find_lowering(*node);
    facts_[node->id] = {lowering, std::vector(node->inputs.size(), -1)};
    for (int i = 0; i < std::ssize(node->inputs); ++i) {
      const Wire wire = node->input(i);
      if (!partition_.is_operand(*node, i) || !wire.is_constant()) continue;
      if (wire.type().value && wire.type().value->size() <= 1) continue;  // That goes in the kernel's arguments.
      const auto special = lowering->weight_form != nullptr ? lowering->weight_form(*node, i, target_) : std::nullopt;
      const WeightForm form = special.value_or(WeightForm{wire.dtype()});
      const auto [entry, is_new] = indices.try_emplace({wire.id(), form}, weights_.size());
      if (is_new) weights_.push_back({wire, form});
      facts_[node->id].weights[i] = entry->second;
    }
  }
}

void Planner::find_readers() {
  const std::vector<const Node*> nodes = graph_->nodes();
  for (auto last = nodes.rbegin(); last != nodes.rend(); ++last) {
    const Node& node = **last;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      if (!partition_.is_operand(node, i)) continue;
      const Lowering& lowering = *facts_[node.id].lowering;
      const Wire wire = node.input(i);
      ++readers_[wire.id()];
      const bool is_half = lowering.reads_as_half(i) || (lowering.passes_half && feeds_product_[node.output().id()]);
      if (target_.is_fast && is_half) feeds_product_[wire.id()] = true;
    }
  }
}

Program Planner::plan_packing(const Weight& weight) const {
  Builder builder(target_);
  const Term input = builder.allocate(weight.wire.dtype(), shape_of(weight.wire.shape()), weight.wire.dtype());
  const Term given = permuted(input, order_of(weight));
  const DType stored_as = weight.form.stored_as;
  Term packed = weight.form.is_in_chunks ? builder.in_chunks(given, stored_as) : given;
  if (packed.stored_as != stored_as) packed = builder.copied(packed, stored_as);
  packed.dtype = stored_as;
  return builder.finish({port_of(input)}, {port_of(builder.in_plain_form(packed))});
}

}  // namespace runnel::cuda

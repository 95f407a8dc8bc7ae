#include "cuda/planner.h"

#include <map>

#include "base/range.h"
#include "graph/evaluate.h"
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

}  // namespace

class Planner::RegionPlanner {
 public:
  RegionPlanner(const Planner& planner, const Region& region)
      : planner_(planner),
        region_(region),
        builder_(planner.target_),
        types_(planner.graph().edge_count()),
        terms_(planner.graph().edge_count()) {}

  Program plan(std::span<const Value> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) add_input(region_.inputs[i], inputs[i].tensor());
    for (const Node* node : region_.nodes) add_node(*node);
    for (const Wire& output : region_.outputs) {
      const std::shared_ptr<const Tensor>& known = type(output).value;
      known ? builder_.add_known_output(*known) : builder_.add_output(*terms_[output.id()]);
    }
    return builder_.finish();
  }

 private:
  const Type& type(Wire wire) const { return wire.is_constant() ? wire.type() : types_[wire.id()]; }
  Shape shape(Wire wire) const { return shape_of(type(wire).shape); }

  void add_input(const Region::Input& input, const Tensor& tensor) {
    Type& known = types_[input.wire.id()];
    known = input.is_setting ? Type::of(tensor.clone()) : Type::tensor(tensor.dtype(), dims_of(tensor.shape()));
    if (!input.is_operand || known.value) return builder_.skip_input();
    terms_[input.wire.id()] = builder_.add_input(tensor.dtype(), tensor.shape());
  }

  void add_node(const Node& node) {
    InputTypes inputs;
    for (const Wire& input : node.inputs) inputs.push_back(input ? &type(input) : nullptr);
    try {
      std::vector<Type> results = infer_results(node.op, inputs);
      for (size_t i = 0; i < results.size(); ++i) types_[node.outputs[i].id()] = std::move(results[i]);
      if (std::ranges::all_of(node.outputs, [&](Wire wire) { return type(wire).value != nullptr; })) return;
      has_nothing_to_read(node) ? evaluate_now(node, inputs) : lower(node, inputs);
    } catch (const Error& error) {
      fail_at(node, inputs, error);
    }
  }

  bool has_nothing_to_read(const Node& node) const {
    const Lowering& lowering = *planner_.facts_[node.id].lowering;
    const auto is_empty = [&](Wire wire) { return shape(wire).count() == 0; };
    if (std::ranges::all_of(node.outputs, is_empty)) return true;
    for (int i = 0; i < std::ssize(node.inputs) && !lowering.takes_empty_operands; ++i) {
      if (node.input(i) && !lowering.is_setting(i) && is_empty(node.input(i))) return true;
    }
    return false;
  }

  /// With an empty operand or result, no operand's elements matter, so zeros stand in for them.
  void evaluate_now(const Node& node, const InputTypes& inputs) {
    std::vector<Value> values;
    for (const Type* input : inputs) {
      if (input == nullptr) {
        values.emplace_back();
      } else {
        values.emplace_back(input->value ? *input->value : Tensor::zeros(input->dtype, shape_of(input->shape)));
      }
    }
    std::vector<Type> results;
    for (const Wire& output : node.outputs) results.push_back(type(output));
    const std::vector<Value> evaluated = evaluate_as(node.op, inputs, values, results);
    for (size_t i = 0; i < evaluated.size(); ++i) {
      types_[node.outputs[i].id()] = Type::of(evaluated[i]);
      terms_[node.outputs[i].id()] = builder_.table(evaluated[i].tensor());
    }
  }

  Term operand(const Node& node, int input) {
    const NodeFacts& facts = planner_.facts_[node.id];
    const Wire wire = node.input(input);
    if (!wire || facts.lowering->is_setting(input)) return {};
    if (const int weight = facts.weights[input]; weight >= 0) return term_of(planner_.weights_[weight], weight);
    std::optional<Term>& term = terms_[wire.id()];
    if (!term) term = builder_.table(*type(wire).value);
    return *term;
  }

  void lower(const Node& node, const InputTypes& inputs) {
    const Wire first = node.output();
    Terms operands;
    for (int i = 0; i < std::ssize(node.inputs); ++i) operands.push_back(operand(node, i));
    const double flops = node.op.flops(InferContext(inputs), shape(first));
    const bool may_be_half = planner_.feeds_product_[first.id()] && !is_output(first);
    const Terms results = planner_.facts_[node.id].lowering->lower(
        {node, builder_, inputs, std::move(operands), shape(first), first.dtype(), may_be_half, flops});
    for (size_t i = 0; i < results.size(); ++i) define(node.outputs[i], results[i]);
  }

  bool is_output(Wire wire) const { return std::ranges::count(region_.outputs, wire) != 0; }

  /// A formula with several readers is stored, so that it is computed once.
  void define(Wire wire, Term term) {
    check_fits_index(term.size());
    const Producer* producer = producer_of(term);
    const bool follows_weights = planner_.target_.is_fast && producer != nullptr && producer->has_weights;
    term.may_be_half = term.dtype == DType::kFloat32 && (planner_.feeds_product_[wire.id()] || follows_weights);
    if (is_output(wire)) {
      term = builder_.in_output_form(term);
    } else if (planner_.readers_[wire.id()] > 1) {
      term = builder_.in_memory(term);
    }
    terms_[wire.id()] = std::move(term);
  }

  const Planner& planner_;
  const Region& region_;
  Builder builder_;
  std::vector<Type> types_;                 // By edge id.
  std::vector<std::optional<Term>> terms_;  // By edge id.
};

Planner::Planner(std::shared_ptr<const Graph> lowered, const Target& target)
    : graph_(optimize(rewrite(std::move(lowered), cache_expanding_rules()), /*widen_halves=*/true)),
      target_(target),
      partition_(partition(*graph_)),
      facts_(graph_->node_count()),
      readers_(graph_->edge_count()),
      feeds_product_(graph_->edge_count()) {
  find_weights();
  find_readers();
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
  const Term given = permuted(builder.add_input(weight.wire.dtype(), shape_of(weight.wire.shape())), order_of(weight));
  const DType stored_as = weight.form.stored_as;
  Term packed = weight.form.is_in_chunks ? builder.in_chunks(given, stored_as) : given;
  if (packed.stored_as != stored_as) packed = builder.copied(packed, stored_as);
  packed.dtype = stored_as;
  builder.add_output(packed);
  return builder.finish();
}

Program Planner::plan(const Region& region, std::span<const Value> inputs) const {
  return RegionPlanner(*this, region).plan(inputs);
}

}  // namespace runnel::cuda

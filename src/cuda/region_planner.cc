#include "cuda/region_planner.h"

#include <cstring>

#include "base/growing.h"
#include "graph/evaluate.h"
#include "ops/movement.h"
#include "rewrite/caches.h"

namespace runnel::cuda {
namespace {

/// For two types of one edge.
bool is_same(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.shape != b.shape || a.contents != b.contents) return false;
  if (!a.value || !b.value) return !a.value && !b.value;
  return a.dtype != DType::kString && std::memcmp(a.value->data(), b.value->data(), a.value->byte_size()) == 0;
}

bool is_same(const Term& a, const Term& b) {
  const auto members = [](const Term& term) {
    return std::tie(term.formula, term.address, term.stored_as, term.may_be_half, term.layout.shape,
                    term.layout.strides, term.layout.offset);
  };
  return members(a) == members(b);
}

}  // namespace

RegionPlanner::RegionPlanner(const Planner& planner, const Region& region)
    : planner_(planner),
      region_(region),
      builder_(planner.target(), region.inputs.size() + region.nodes.size()),
      places_(planner.graph().edge_count()) {
  const auto add_edge = [&](Wire wire) {
    places_[wire.id()] = static_cast<int>(edges_.size());
    edges_.emplace_back();
  };
  for (const Region::Input& input : region.inputs) add_edge(input.wire);
  for (const Node* node : region.nodes) std::ranges::for_each(node->outputs, add_edge);
  for (const Wire& output : region.outputs) known(output).is_output = true;
}

Program RegionPlanner::plan(std::span<const Value> inputs) {
  const bool starts_afresh = !std::exchange(has_whole_plan_, false);
  for (Known& edge : edges_) edge.has_changed = false;
  for (const auto& [id, growth] : std::exchange(growths_, {})) edges_[places_[id]].has_changed = true;

  std::vector<Port> input_ports;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    builder_.start_step(i);
    input_ports.push_back(add_input(i, inputs[i].tensor()));
  }
  const auto has_changed = [&](Wire wire) { return wire && !wire.is_constant() && known(wire).has_changed; };
  for (size_t i = 0; i < region_.nodes.size(); ++i) {
    if (!starts_afresh && std::ranges::none_of(region_.nodes[i]->inputs, has_changed)) continue;
    builder_.start_step(inputs.size() + i);
    add_node(*region_.nodes[i]);
  }
  has_whole_plan_ = true;

  std::vector<Port> output_ports;
  for (const Wire& output : region_.outputs) output_ports.push_back(output_port(output));
  return builder_.finish(std::move(input_ports), std::move(output_ports));
}

void RegionPlanner::set_type(Wire wire, Type type) {
  Known& edge = known(wire);
  edge.has_changed = edge.has_changed || !is_same(edge.type, type);
  edge.type = std::move(type);
}

void RegionPlanner::set_term(Wire wire, Term term) {
  Known& edge = known(wire);
  edge.has_changed = edge.has_changed || !is_same(edge.term, term);
  edge.term = std::move(term);
}

Port RegionPlanner::add_input(int index, const Tensor& tensor) {
  const auto& [wire, is_setting, is_operand] = region_.inputs[index];
  set_type(wire, is_setting ? Type::of(tensor.clone()) : Type::tensor(tensor.dtype(), dims_of(tensor.shape())));
  if (!is_operand || type(wire).value) return {};
  Known& edge = known(wire);
  const std::optional<int> axis = growth_axis(tensor);
  if (!axis) {
    set_term(wire, builder_.allocate(tensor.dtype(), tensor.shape(), tensor.dtype()));
    return port_of(edge.term);
  }
  edge.term = builder_.allocate_growing(tensor.dtype(), Layout::of(tensor));
  edge.has_changed = true;
  Port port = port_of(edge.term);
  port.growth = growths_[wire.id()] = {*axis, tensor.dim(*axis) + room_of(tensor), index};
  return port;
}

Port RegionPlanner::output_port(Wire wire) const {
  if (const auto& value = type(wire).value) return {.dtype = value->dtype(), .shape = value->shape(), .known = *value};
  Port port = port_of(known(wire).term);
  if (const auto growth = growths_.find(wire.id()); growth != growths_.end()) port.growth = growth->second;
  return port;
}

void RegionPlanner::add_node(const Node& node) {
  InputTypes inputs;
  for (const Wire& input : node.inputs) inputs.push_back(input ? &type(input) : nullptr);
  try {
    std::vector<Type> results = infer_results(node.op, inputs);
    for (size_t i = 0; i < results.size(); ++i) set_type(node.outputs[i], std::move(results[i]));
    if (std::ranges::all_of(node.outputs, [&](Wire wire) { return type(wire).value != nullptr; })) return;
    has_nothing_to_read(node) ? evaluate_now(node, inputs) : lower(node, inputs);
  } catch (const Error& error) {
    fail_at(node, inputs, error);
  }
}

bool RegionPlanner::has_nothing_to_read(const Node& node) const {
  const Lowering& lowering = planner_.lowering(node);
  const auto is_empty = [&](Wire wire) { return shape(wire).count() == 0; };
  if (std::ranges::all_of(node.outputs, is_empty)) return true;
  for (int i = 0; i < std::ssize(node.inputs) && !lowering.takes_empty_operands; ++i) {
    if (node.input(i) && !lowering.is_setting(i) && is_empty(node.input(i))) return true;
  }
  return false;
}

/// With an empty operand or result, no operand's elements matter, so zeros stand in for them.
void RegionPlanner::evaluate_now(const Node& node, const InputTypes& inputs) {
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
    set_type(node.outputs[i], Type::of(evaluated[i]));
    set_term(node.outputs[i], builder_.table(evaluated[i].tensor()));
  }
}

Term RegionPlanner::operand(const Node& node, int input) {
  const Wire wire = node.input(input);
  if (!wire || planner_.lowering(node).is_setting(input)) return {};
  if (std::optional<Term> weight = planner_.weight_term(node, input)) return *std::move(weight);
  return type(wire).value ? builder_.table(*type(wire).value) : known(wire).term;
}

void RegionPlanner::lower(const Node& node, const InputTypes& inputs) {
  Terms operands;
  operands.reserve(node.inputs.size());
  for (int i = 0; i < std::ssize(node.inputs); ++i) operands.push_back(operand(node, i));
  if (lengthens_cache(node)) return lengthen_cache(node, operands);

  const Wire first = node.output();
  const Shape result_shape = shape(first);
  const double flops = node.op.flops(InferContext(inputs), result_shape);
  const bool may_be_half = planner_.feeds_product(first) && !known(first).is_output;
  Terms results = planner_.lowering(node).lower(
      {node, builder_, inputs, std::move(operands), result_shape, first.dtype(), may_be_half, flops});
  for (size_t i = 0; i < results.size(); ++i) define(node.outputs[i], std::move(results[i]));
}

/// A formula with several readers is stored, so that it is computed once.
void RegionPlanner::define(Wire wire, Term term) {
  check_fits_index(term.size());
  const Producer* producer = producer_of(term);
  const bool follows_weights = planner_.target().is_fast && producer != nullptr && producer->has_weights;
  term.may_be_half = term.dtype == DType::kFloat32 && (planner_.feeds_product(wire) || follows_weights);
  if (known(wire).is_output) {
    term = builder_.in_plain_form(term);
  } else if (planner_.readers(wire) > 1) {
    term = builder_.in_memory(term);
  }
  set_term(wire, std::move(term));
}

bool RegionPlanner::lengthens_cache(const Node& node) const {
  if (!extends_cache(node) || !known(node.output()).is_output) return false;
  const auto growth = growths_.find(node.input(0).id());
  return growth != growths_.end() && growth->second.axis == node.op.as<Concat>()->axis;
}

/// Writes only the new parts if the cache has room for them, and else moves it to a larger block.
void RegionPlanner::lengthen_cache(const Node& node, std::span<const Term> parts) {
  const Wire result = node.output();
  const Shape longer = shape(result);
  Growth& past = growths_.at(node.input(0).id());
  const int axis = past.axis;
  Term whole;
  if (longer[axis] <= past.capacity) {
    growths_[result.id()] = past;
    past.capacity = 0;  // The room is taken.
    whole = parts[0].with_layout({longer, parts[0].layout.strides});
    builder_.store_in_turn(parts.subspan(1), whole, axis, parts[0].dim(axis));
  } else {
    Shape block = longer;
    block[axis] = capacity_for(longer[axis]);
    growths_[result.id()] = {axis, block[axis]};
    whole = builder_.allocate_growing(result.dtype(), {longer, dense_strides(block)});
    builder_.store_in_turn(parts, whole, axis);
  }
  set_term(result, std::move(whole));
}

}  // namespace runnel::cuda

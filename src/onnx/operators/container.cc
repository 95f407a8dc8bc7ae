// Sequences and optionals.
#include "onnx/formulas.h"
#include "onnx/lower.h"
#include "onnx/operator_table.h"
#include "onnx/operators/loops.h"
#include "ops/containers.h"

namespace runnel::onnx {
namespace {

Type sequence_of(const Type& item) { return Type::container(Type::Kind::kSequence, without_symbols(item)); }

Wire sequence_input(const Call& call) {
  const Wire sequence = call.value(0);
  require(sequence.type().kind == Type::Kind::kSequence, "input 0 must be a sequence, but is {}", sequence.type());
  return sequence;
}

Wire empty_sequence(Graph& graph, DType dtype) { return graph.add(MakeSequence{sequence_of({.dtype = dtype})}, {})[0]; }

Wire make_sequence(const Wires& items) {
  require(!items.empty(), "there are no items");
  Type item = items[0].type();
  for (const Wire& other : items) {
    require(other.type().is_tensor() && other.dtype() == items[0].dtype(), "the items must be tensors of one type");
    item = common_type(item, other.type());
  }
  return emit(MakeSequence{sequence_of(item)}, items);
}

/// Exporters often build a sequence only to take it apart, and then no sequence need exist.
const Wires* known_items(Wire sequence) {
  return sequence.op<MakeSequence>() != nullptr ? &sequence.producer()->inputs : nullptr;
}

Wire insert_item(Wire sequence, Wire item, Wire position) {
  constexpr size_t kMostListed = 64;  // Each insertion copies the list.
  const Wires* items = known_items(sequence);
  if (items != nullptr && items->size() < kMostListed && !position) return make_sequence(joined(*items, {item}));
  return emit(InsertItem{sequence_of(common_type(*sequence.type().element, item.type()))}, {sequence, item, position});
}

Wire item_at(Wire sequence, Wire position) {
  const Wires* items = known_items(sequence);
  if (items != nullptr && position.type().value && position.type().contents) {
    return (*items)[checked_index(as_size(position).value(), std::ssize(*items))];
  }
  return emit(ItemAt{without_symbols(*sequence.type().element)}, {sequence, position});
}

Wire count_items(Wire sequence) {
  if (const Wires* items = known_items(sequence)) return sequence.graph().size(std::ssize(*items));
  return emit(CountItems{Type::tensor(DType::kInt64, {})}, {sequence});
}

Wire lower_sequence_erase(const Call& call) {
  const Wire sequence = sequence_input(call);
  return emit(EraseItem{without_symbols(sequence.type())},
              {sequence, call.has_input(1) ? call.input(1) : call.graph().size(-1)});
}

/// The size of each part, where all but the last have the size `usual`.
Wire equal_parts(Wire usual, const Dim& whole) {
  const Wire total = usual.graph().size(whole);
  const Wire starts = emit(Iota{}, {(total + usual - 1) / usual}) * usual;
  return minimum(total - starts, usual);
}

Wire lower_split_to_sequence(const Call& call) {
  const Wire x = call.input(0);
  const int axis = call.axis("axis", 0, x.rank());
  const bool drops_axis = !call.has_input(1) && !call.flag("keepdims", true);
  const Wire split = call.has_input(1) ? as_int64(call.input(1)) : call.graph().size(1);
  const Wire sizes = split.rank() == 0 ? equal_parts(split, x.dim(axis)) : split;
  if (sizes.type().contents && !sizes.type().contents->empty()) {
    Dims parts;
    for (int64_t i = 0; i < std::ssize(*sizes.type().contents); ++i) parts.push_back(as_size(element(sizes, i)));
    Wires items = split_by_sizes(x, axis, parts);
    for (Wire& item : items) item = drops_axis ? squeeze(item, {axis}) : item;
    return make_sequence(items);
  }
  Type item = x.type().plain();
  item.shape[axis] = Dim::unknown();
  if (drops_axis) item.shape.erase(item.shape.begin() + axis);
  return emit(SplitToItems{{sequence_of(item)}, axis, drops_axis}, {x, sizes});
}

Wire lower_concat_from_sequence(const Call& call) {
  const Wire sequence = sequence_input(call);
  const bool adds_axis = call.flag("new_axis");
  Type result = without_symbols(*sequence.type().element);
  if (result.is_tensor()) {
    const int axis = call.axis("axis", 0, result.rank() + (adds_axis ? 1 : 0));
    if (const Wires* items = known_items(sequence)) return adds_axis ? stack(*items, axis) : concat(*items, axis);
    if (adds_axis) result.shape.insert(result.shape.begin() + axis, 1);
    result.shape[axis] = Dim::unknown();
  }
  return emit(ConcatItems{{result}, call.get<int64_t>("axis"), adds_axis}, {sequence});
}

Wires lower_sequence_map(const Call& call) {
  Wires empties;
  for (const TensorInfo& output : call.get<GraphPtr>("body")->outputs) {
    empties.push_back(empty_sequence(call.graph(), output.dtype));
  }
  const LoopInputs inputs{.count = count_items(sequence_input(call)), .states = empties, .invariants = call.values()};
  return add_loop(call, inputs, [](const Round& round) {
    Wires arguments = round.invariants;
    for (Wire& argument : arguments) {
      if (argument.type().kind == Type::Kind::kSequence) argument = item_at(argument, round.index);
    }
    Wires results = round.call.inline_subgraph("body", arguments);
    for (size_t i = 0; i < results.size(); ++i) results[i] = insert_item(round.states[i], results[i], {});
    return joined({round.condition}, results);
  });
}

Wire lower_optional(const Call& call) {
  const Type held = call.has_input(0) ? call.value(0).type() : declared_type(call.get<TensorInfo>("type"));
  const MakeOptional op{Type::container(Type::Kind::kOptional, without_symbols(held))};
  return call.graph().add(op, {call.has_input(0) ? call.value(0) : Wire()})[0];
}

bool has_optional_input(const Call& call) {
  return call.has_input(0) && call.value(0).type().kind == Type::Kind::kOptional;
}

Wire lower_optional_has_element(const Call& call) {
  if (!has_optional_input(call)) return call.graph().scalar(DType::kBool, call.has_input(0) ? 1 : 0);
  return emit(HasValue{Type::tensor(DType::kBool, {})}, {call.value(0)});
}

Wire lower_optional_get_element(const Call& call) {
  const Wire x = call.value(0);
  return has_optional_input(call) ? emit(Unwrap{without_symbols(*x.type().element)}, {x}) : x;
}

}  // namespace

OperatorTable container_operators() {
  return {
      {"ConcatFromSequence", lower_concat_from_sequence},
      {"Optional", lower_optional},
      {"OptionalGetElement", lower_optional_get_element},
      {"OptionalHasElement", lower_optional_has_element},
      {"SequenceAt", [](const Call& call) { return item_at(sequence_input(call), call.input(1)); }},
      {"SequenceConstruct", [](const Call& call) { return make_sequence(call.values()); }},
      {"SequenceEmpty",
       [](const Call& call) { return empty_sequence(call.graph(), call.dtype("dtype", DType::kFloat32)); }},
      {"SequenceErase", lower_sequence_erase},
      {"SequenceInsert",
       [](const Call& call) { return insert_item(sequence_input(call), call.input(1), call.optional_input(2)); }},
      {"SequenceLength", [](const Call& call) { return count_items(sequence_input(call)); }},
      {"SequenceMap", lower_sequence_map},
      {"SplitToSequence", lower_split_to_sequence},
  };
}

}  // namespace runnel::onnx

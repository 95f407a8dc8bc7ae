// Branches, loops, variables and hash tables.
#include <algorithm>

#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

Exprs variable_values(Translation& translation) {
  Exprs values;
  for (const Variable& variable : translation.variables()) values.push_back(variable.current);
  return values;
}

void set_variables(Translation& translation, std::span<const Expr> values) {
  for (size_t i = 0; i < values.size(); ++i) translation.variables()[i].current = values[i];
}

/// Takes the variables off the end of `values`.
Exprs without_variables(Translation& translation, Exprs values) {
  const size_t count = values.size() - translation.variables().size();
  set_variables(translation, std::span(values).subspan(count));
  values.resize(count);
  return values;
}

Exprs picked(const Exprs& values, const std::vector<size_t>& positions) {
  Exprs picks;
  for (const size_t position : positions) picks.push_back(values[position]);
  return picks;
}

/// The positions at which the two differ. Only those values need pass through an If or a Loop.
std::vector<size_t> differences(const Exprs& a, const Exprs& b) {
  require(a.size() == b.size(), "its subgraphs do not give as many values as they should");
  std::vector<size_t> positions;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) positions.push_back(i);
  }
  return positions;
}

Exprs replaced(Exprs values, const std::vector<size_t>& positions, const Exprs& replacements) {
  for (size_t i = 0; i < positions.size(); ++i) values[positions[i]] = replacements[i];
  return values;
}

using Branch = FunctionRef<Exprs()>;

Exprs choose(Translation& translation, const Expr& condition, Branch yes, Branch no) {
  const Exprs before = variable_values(translation);
  const auto write = [&](Branch branch) {
    Writer::Subgraph subgraph(translation.writer());
    set_variables(translation, before);
    const Exprs results = branch();
    return std::pair(subgraph.take(), joined(results, variable_values(translation)));
  };
  const auto [then_graph, then_results] = write(yes);
  const auto [else_graph, else_results] = write(no);
  const std::vector<size_t> chosen = differences(then_results, else_results);
  const Attributes branches = {{"then_branch", close_graph(then_graph, {}, picked(then_results, chosen))},
                               {"else_branch", close_graph(else_graph, {}, picked(else_results, chosen))}};
  return without_variables(translation,
                           replaced(then_results, chosen, node("If", {condition}, branches, chosen.size())));
}

Exprs branch_if(const Call& call) {
  const auto& options = call.options<schema::IfOptions>();
  const Exprs arguments = call.inputs(1);
  const auto run = [&](int subgraph) { return [&, subgraph] { return call.translation().call(subgraph, arguments); }; };
  return choose(call.translation(), as_scalar(call.input(0)), run(options.then_subgraph()),
                run(options.else_subgraph()));
}

/// The branches from `first` up to `end`, by halves. An index out of range takes the last of all.
Exprs choose_among(const Call& call, const Expr& index, const Integers& subgraphs, size_t first, size_t end) {
  if (end - first == 1) return call.translation().call(subgraphs[first], call.inputs(1));
  const size_t middle = (first + end) / 2;
  return choose(
      call.translation(), less(index, static_cast<double>(middle)),
      [&] { return choose_among(call, index, subgraphs, first, middle); },
      [&] { return choose_among(call, index, subgraphs, middle, end); });
}

Exprs branch_case(const Call& call) {
  const Integers subgraphs = list_of<int64_t>(call.options<schema::StablehloCaseOptions>().branch_subgraphs());
  require(!subgraphs.empty(), "it has no branches");
  const Expr index = as_scalar(call.sizes(0));
  return choose_among(call, where(less(index, 0), call.writer().integer(INT64_MAX), index), subgraphs, 0,
                      subgraphs.size());
}

/// The condition is written twice: before the loop, and at the end of its body.
Exprs loop_while(const Call& call) {
  const auto& options = call.options<schema::WhileOptions>();
  Translation& translation = call.translation();
  Writer& writer = call.writer();
  const auto holds_for = [&](const Exprs& values) {
    const Exprs results = translation.call(options.condition_subgraph(), values);
    require(results.size() == 1, "its condition must give one value, but gives {}", results.size());
    return as_scalar(results[0]);
  };
  const Expr starts = holds_for(call.inputs());
  const Exprs initial = joined(call.inputs(), variable_values(translation));

  // What the body hands on unchanged, such as weights and handles, it reads from outside.
  const SubgraphDef& body = subgraph_at(translation.model().file(), options.body_subgraph());
  require(std::ssize(body.inputs) == call.input_count() && body.outputs.size() == body.inputs.size(),
          "its body must take and give {} values", call.input_count());
  Exprs before = writer.declare_several(initial.size());
  for (int i = 0; i < call.input_count(); ++i) {
    if (body.inputs[i] == body.outputs[i] || call.input_tensor(i).type == "RESOURCE") before[i] = initial[i];
  }

  std::vector<size_t> carried;
  onnx::GraphPtr graph;
  {
    Writer::Subgraph subgraph(writer);
    const Exprs results = translation.call(options.body_subgraph(), without_variables(translation, before));
    const Expr goes_on = holds_for(results);
    const Exprs after = joined(results, variable_values(translation));
    carried = differences(before, after);
    for (const size_t i : differences(before, initial)) {
      if (before[i] == after[i]) writer.define(before[i], initial[i]);
    }
    graph = close_loop_body(subgraph.take(), joined(writer.declare_several(2), picked(before, carried)),
                            joined({goes_on}, picked(after, carried)));
  }
  const Exprs results = writer.declare_several(carried.size());
  writer.add("Loop", joined({{}, starts}, picked(initial, carried)), {{"body", graph}}, results);
  return without_variables(translation, replaced(initial, carried, results));
}

Exprs composite(const Call& call) {
  return call.translation().call(call.options<schema::StablehloCompositeOptions>().decomposition_subgraph(),
                                 call.inputs());
}

/// What the subgraph stores in variables is computed now, and is what they start with.
Exprs call_once(const Call& call) {
  Translation& translation = call.translation();
  const Exprs before = variable_values(translation);
  translation.call(call.options<schema::CallOnceOptions>().subgraph(), {});
  const Exprs after = variable_values(translation);
  const std::vector<size_t> assigned = differences(before, after);
  const std::vector<Tensor> values =
      call.writer().evaluate(picked(after, assigned), "the first value of each variable");
  for (size_t i = 0; i < assigned.size(); ++i) {
    translation.variables()[assigned[i]].initial = std::make_shared<StoredTensor>(values[i]);
  }
  set_variables(translation, before);
  return {};
}

Expr read_variable(const Call& call) {
  Variable& variable = call.translation().variable(call.input(0));
  variable.note(call.output_tensor());
  return variable.current;
}

Exprs assign_variable(const Call& call) {
  Variable& variable = call.translation().variable(call.input(0));
  variable.note(call.input_tensor(1));
  variable.current = call.input(1);
  return {};
}

Expr hashtable(const Call& call) {
  return {&call.writer(), fmt::format("hash table {}", call.options<schema::HashtableOptions>().table_id())};
}

/// Only the first import fills a table.
Exprs hashtable_import(const Call& call) {
  const std::vector<Tensor> columns =
      call.writer().evaluate({flatten(call.input(1)), flatten(call.input(2))}, "what it imports");
  call.translation().hashtables().try_emplace(call.input(0).name, std::make_shared<StoredTensor>(columns[0]),
                                              std::make_shared<StoredTensor>(columns[1]));
  return {};
}

const Hashtable& table_of(const Call& call) {
  const auto found = call.translation().hashtables().find(call.input(0).name);
  require(found != call.translation().hashtables().end(), "nothing fills its table before this");
  return found->second;
}

/// A missing key gives -1, which picks the default from after the values.
Expr hashtable_find(const Call& call) {
  const Hashtable& table = table_of(call);
  const Integers rows = count_up(0, table.keys->shape().count());
  const Expr found = node("ai.onnx.ml.LabelEncoder", {call.input(1)},
                          {{"keys_tensor", table.keys}, {"values_int64s", rows}, {"default_int64", -1}});
  return gather(concat({call.writer().constant(table.values->tensor()), slice(flatten(call.input(2)), 0, 0, 1)}),
                found);
}

}  // namespace

OperatorTable control_operators() {
  return {
      {"ASSIGN_VARIABLE", assign_variable},
      {"CALL_ONCE", call_once},
      {"HASHTABLE", hashtable},
      {"HASHTABLE_FIND", hashtable_find},
      {"HASHTABLE_IMPORT", hashtable_import},
      {"HASHTABLE_SIZE", [](const Call& call) { return call.list({table_of(call).keys->shape().count()}); }},
      {"IF", branch_if},
      {"READ_VARIABLE", read_variable},
      {"STABLEHLO_CASE", branch_case},
      {"STABLEHLO_COMPOSITE", composite},
      {"VAR_HANDLE",
       [](const Call& call) { return call.translation().handle(call.options<schema::VarHandleOptions>()); }},
      {"WHILE", loop_while},
  };
}

}  // namespace runnel::tflite

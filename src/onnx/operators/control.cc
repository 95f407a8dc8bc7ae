// Branches and loops.
#include "ops/control.h"

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/loops.h"

namespace runnel::onnx {
namespace {

/// A branch may be meant for other shapes than this model can have, which is an error only if it is taken.
std::shared_ptr<const Graph> lower_branch(const Call& call, std::string_view attribute) {
  try {
    const auto branch = std::make_shared<Graph>();
    branch->set_outputs(call.within(*branch).inline_subgraph(attribute, {}));
    return branch;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    const auto failing = std::make_shared<Graph>();
    for (const Wire& captured : call.captures()) failing->add_input(captured.type());
    failing->set_outputs(failing->add(Fail{error, std::vector<Type>(call.output_count())}, {}));
    return failing;
  }
}

Results lower_if(const Call& call) {
  const Wire condition = call.input(0);
  if (const std::optional<double> known = condition.scalar()) {
    return call.inline_subgraph(*known != 0 ? "then_branch" : "else_branch", {});
  }
  const If op{lower_branch(call, "then_branch"), lower_branch(call, "else_branch")};
  for (const auto& branch : op.subgraphs()) {
    require(std::ssize(branch->outputs()) == call.output_count(), "a branch has {} outputs, but the node has {}",
            branch->outputs().size(), call.output_count());
  }
  return call.graph().add(op, joined({condition}, call.captures()));
}

/// Streaming models keep the loop of a recurrent layer, though they feed it one step at a time.
bool runs_once(const Call& call, Wire condition) {
  const SourceGraph& body = *call.get<GraphPtr>("body");
  int graphs = 0;
  for_each_graph(body, [&](const SourceGraph& /*each*/) { ++graphs; });  // Trials within trials would multiply.
  const bool stacks_results = body.outputs.size() != 1 + call.values(2).size();
  if (call.has_input(0) || condition.scalar().value_or(0) == 0 || graphs > 1 || stacks_results) return false;
  Graph trial;
  Wires inputs = {trial.size(0), pass_into(trial, condition)};
  for (const Wire& state : call.values(2)) inputs.push_back(pass_into(trial, state));
  return call.within(trial).inline_subgraph("body", inputs)[0].scalar() == 0;
}

Results lower_loop(const Call& call) {
  // Exporters leave the condition out and still end the loop from its body, and ONNX Runtime lets them.
  const Wire condition = call.has_input(1) ? call.input(1) : call.graph().scalar(DType::kBool, 1);
  if (runs_once(call, condition)) {
    const Wires results = call.inline_subgraph("body", joined({call.graph().size(0), condition}, call.values(2)));
    return Wires(results.begin() + 1, results.end());
  }
  return add_loop(call, {call.optional_input(0), condition, call.values(2)}, [](const Round& round) {
    return round.call.inline_subgraph("body", joined({round.index, round.condition}, round.states));
  });
}

/// The entry of a list attribute that has one for each scanned value.
int64_t entry(const Call& call, std::string_view attribute, size_t index) {
  const std::vector<int64_t> list = call.integers(attribute);
  require(list.empty() || index < list.size(), "\"{}\" is too short", attribute);
  return list.empty() ? 0 : list[index];
}

/// Runs the body along the first axis of each of `sequences`.
Wires scan(const Call& call, const Wires& states, Wires sequences, std::string_view directions) {
  for (size_t i = 0; i < sequences.size(); ++i) {
    expect_rank_at_least(sequences[i], 1, "a scanned input");
    require(!differ(sequences[i].dim(0), sequences[0].dim(0)), "the scanned inputs differ in length");
    if (entry(call, directions, i) != 0) sequences[i] = reversed(sequences[i], 0);
  }
  const LoopInputs inputs{.count = call.graph().size(sequences[0].dim(0)), .states = states, .invariants = sequences};
  return add_loop(call, inputs, [](const Round& round) {
    Wires arguments = round.states;
    for (const Wire& sequence : round.invariants) arguments.push_back(gather(sequence, round.index, 0));
    return joined({round.condition}, round.call.inline_subgraph("body", arguments));
  });
}

/// Where the scanned ones start among `count` inputs.
int first_scanned(const Call& call, size_t count) {
  const int64_t scanned = call.get<int64_t>("num_scan_inputs");
  require(scanned >= 1 && std::cmp_less_equal(scanned, count), "cannot scan {} of {} inputs", scanned, count);
  return static_cast<int>(count - scanned);
}

/// At opset 8 everything has a batch axis, and each item of the batch a length of its own.
Wires lower_batched_scan(const Call& call) {
  Wires batches;
  for (int i = 1; i < call.input_count(); ++i) batches.push_back(call.input(i));
  const int first = first_scanned(call, batches.size());
  expect_rank_at_least(batches.back(), 2, "a scanned input");
  Graph& graph = call.graph();
  const Dim& batch = batches.back().dim(0);
  const Wire lengths = call.has_input(0) ? call.input(0) : broadcast_to(graph.size(batches.back().dim(1)), {batch});
  return add_loop(
      call, {.count = graph.size(batch), .invariants = joined(batches, {lengths})}, [&](const Round& round) {
        Wires items;
        for (const Wire& each : round.invariants) items.push_back(gather(each, round.index, 0));
        const Dim length = as_size(items.back());
        Wires sequences(items.begin() + first, items.end() - 1);
        const Dim longest = sequences.back().dim(0);
        for (Wire& sequence : sequences) sequence = slice(sequence, 0, 0, length);
        Wires results = scan(round.call, Wires(items.begin(), items.begin() + first), sequences, "directions");
        for (Wire& stacked : std::span(results).subspan(first)) stacked = resized(stacked, 0, longest);
        return joined({round.condition}, results);
      });
}

Wires lower_scan(const Call& call) {
  if (call.opset() < 9) return lower_batched_scan(call);
  const int first = first_scanned(call, call.input_count());
  Wires states = call.values();
  states.resize(first);
  Wires sequences;
  for (int i = first; i < call.input_count(); ++i) {
    const Wire x = call.input(i);
    sequences.push_back(move_axis(x, checked_axis(entry(call, "scan_input_axes", i - first), x.rank()), 0));
  }
  Wires results = scan(call, states, sequences, "scan_input_directions");
  for (size_t i = 0; first + i < results.size(); ++i) {
    Wire& stacked = results[first + i];
    if (entry(call, "scan_output_directions", i) != 0) stacked = reversed(stacked, 0);
    if (const int64_t axis = entry(call, "scan_output_axes", i); axis != 0) {
      stacked = move_axis(stacked, 0, checked_axis(axis, stacked.rank()));
    }
  }
  return results;
}

}  // namespace

OperatorTable control_operators() {
  return {
      {"Identity", [](const Call& call) { return call.value(0); }},
      {"If", lower_if},
      {"Loop", lower_loop},
      {"Scan", lower_scan},
  };
}

}  // namespace runnel::onnx

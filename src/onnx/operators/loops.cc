#include "onnx/operators/loops.h"

#include "graph/infer.h"
#include "onnx/formulas.h"

namespace runnel::onnx {
namespace {

std::shared_ptr<const Graph> build_body(const Call& call, const std::vector<Type>& states, const Wires& invariants,
                                        FunctionRef<Wires(const Round&)> body) {
  const auto graph = std::make_shared<Graph>();
  const Wire index = graph->add_input(Type::tensor(DType::kInt64, {}));
  const Wire condition = graph->add_input(Type::tensor(DType::kBool, {}));
  Wires own_states;
  for (const Type& type : states) own_states.push_back(graph->add_input(type));
  Wires own_invariants;
  for (const Wire& invariant : invariants) own_invariants.push_back(pass_into(*graph, invariant));
  graph->set_outputs(body({call.within(*graph), index, condition, own_states, own_invariants}));
  require(graph->outputs().size() > states.size(), "the body has too few outputs");
  return graph;
}

}  // namespace

Wires add_loop(const Call& call, const LoopInputs& inputs, FunctionRef<Wires(const Round&)> body) {
  Wires captures = joined(inputs.invariants, call.captures());
  std::erase_if(captures, [](Wire wire) { return wire.is_constant(); });
  std::vector<Type> states;
  for (const Wire& state : inputs.states) states.push_back(state.type().plain());

  // The body is built for the first round's types, then again without whatever it turns out to change.
  std::shared_ptr<const Graph> graph;
  for (bool settled = false; !settled;) {
    graph = build_body(call, states, inputs.invariants, body);
    std::vector<Type> types = joined({graph->inputs()[0].type(), graph->inputs()[1].type()}, states);
    for (const Wire& captured : captures) types.push_back(captured.type());
    const std::vector<Type> outputs = infer_outputs(*graph, types);
    settled = true;
    for (size_t i = 0; i < states.size(); ++i) {
      const Type common = common_type(states[i], outputs[1 + i]);
      settled &= same_form(common, states[i]);
      states[i] = common;
    }
  }
  const Wires operands = joined(joined({inputs.count, inputs.condition}, inputs.states), captures);
  return call.graph().add(Loop{graph, static_cast<int>(states.size())}, operands);
}

}  // namespace runnel::onnx

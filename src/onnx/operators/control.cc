// Branches and loops.
#include "ops/control.h"

#include "graph/infer.h"
#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

/// A branch may be meant for other shapes than this model can have, which is an error only if it is taken.
std::shared_ptr<const Graph> lower_branch(const Call& call, std::string_view attribute) {
  try {
    return call.subgraph(attribute, {});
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

Results lower_loop(const Call& call) {
  const Wires states = call.values(2);
  const Wires captures = call.captures();
  std::vector<Type> inputs = {Type::tensor(DType::kInt64, {}), Type::tensor(DType::kBool, {})};
  for (const Wire& state : states) inputs.push_back(state.type().plain());

  // The body is lowered for the first round's types, then again without whatever it turns out to change.
  std::shared_ptr<const Graph> body;
  for (bool settled = false; !settled;) {
    body = call.subgraph("body", inputs);
    require(body->outputs().size() > states.size(), "the body has too few outputs");
    std::vector<Type> all_inputs = inputs;
    for (const Wire& captured : captures) all_inputs.push_back(captured.type());
    const std::vector<Type> outputs = infer_outputs(*body, all_inputs);
    settled = true;
    for (size_t i = 0; i < states.size(); ++i) {
      const Type common = common_type(inputs[2 + i], outputs[1 + i]);
      settled &= same_form(common, inputs[2 + i]);
      inputs[2 + i] = common;
    }
  }
  // Exporters leave the condition out and still end the loop from its body, and ONNX Runtime lets them.
  const Wire condition = call.has_input(1) ? call.input(1) : call.graph().scalar(DType::kBool, 1);
  const Wires operands = joined(joined({call.optional_input(0), condition}, states), captures);
  return call.graph().add(Loop{body, static_cast<int>(states.size())}, operands);
}

}  // namespace

OperatorTable control_operators() {
  return {
      {"Identity", [](const Call& call) { return call.value(0); }},
      {"If", lower_if},
      {"Loop", lower_loop},
  };
}

}  // namespace runnel::onnx

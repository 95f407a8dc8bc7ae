#include "onnx/call.h"

#include <algorithm>

#include "base/elements.h"
#include "graph/evaluate.h"
#include "onnx/formulas.h"
#include "onnx/schema.h"
#include "onnx/scope.h"
#include "onnx/tensor_reader.h"

namespace runnel::onnx {
namespace {

Bindings bind_inputs(Bindings bindings, const SourceGraph& source, const Wires& inputs) {
  require(source.inputs.size() == inputs.size(), "the subgraph must have {} inputs, but has {}", inputs.size(),
          source.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) bindings.emplace_back(source.inputs[i].name, inputs[i]);
  return bindings;
}

}  // namespace

Call::Call(const SourceNode& node, Graph& graph, Wires inputs, Bindings captured,
           std::shared_ptr<const Environment> environment)
    : node_(node),
      graph_(graph),
      inputs_(std::move(inputs)),
      captured_(std::move(captured)),
      environment_(std::move(environment)) {}

int64_t Call::opset() const { return opset_of(environment_->opsets, node_); }

Wire Call::value(int index) const {
  require(has_input(index), "input {} is missing", index);
  return inputs_[index];
}

Wire Call::input(int index) const {
  require(value(index).type().is_tensor(), "input {} must be a tensor, but is {}", index, value(index).type());
  return inputs_[index];
}

Wires Call::values(int first) const {
  Wires all;
  for (int index = first; index < input_count(); ++index) all.push_back(value(index));
  return all;
}

Tensor Call::constant(int index) const {
  if (!input(index).is_constant()) throw Postponed{input(index), Deferred::Need::kValue};
  return evaluate_constant(input(index));
}

std::vector<int64_t> Call::constant_integers(int index) const { return widen<int64_t>(constant(index)); }

int64_t Call::constant_integer(int index) const { return only_element<int64_t>(constant(index)); }

Wire Call::sized_input(int index) const {
  if (!input(index).type().is_concrete()) throw Postponed{input(index), Deferred::Need::kShape};
  return input(index);
}

Dims Call::sizes(int index) const {
  const Wire list = flatten(cast(sized_input(index), DType::kInt64));
  Dims sizes;
  if (list.is_constant()) return dims_of(widen<int64_t>(evaluate_constant(list)));
  for (int64_t i = 0; i < list.dim(0).value(); ++i) sizes.push_back(as_size(element(list, i)));
  return sizes;
}

int64_t Call::fixed_dim(int index, int axis) const {
  const int checked = checked_axis(axis, input(index).rank());
  return (input(index).dim(checked).is_constant() ? input(index) : sized_input(index)).dim(checked).value();
}

Tensor Call::tensor(std::string_view attribute) const {
  if (!has(attribute)) fail_for(attribute);
  const auto& value = find(attribute)->value;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return Tensor::of(*list, {std::ssize(*list)});
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) return Tensor::of(*list, {std::ssize(*list)});
  if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    return tensor_of(DType::kFloat32, {std::ssize(*list)}, *list);
  }
  return retained(get<TensorPtr>(attribute)->tensor()).tensor();
}

DType Call::dtype(std::string_view attribute, DType fallback) const {
  if (!has(attribute) && fallback != DType::kUndefined) return fallback;
  if (has(attribute) && std::holds_alternative<std::string>(find(attribute)->value)) {
    return dtype_spelled(get<std::string>(attribute));
  }
  const int64_t number = get<int64_t>(attribute);
  return number == 0 && fallback != DType::kUndefined ? fallback : checked_dtype(number);
}

const Attribute* Call::find(std::string_view attribute) const {
  const auto found = std::ranges::find(node_.attributes, attribute, &Attribute::name);
  return found != node_.attributes.end() ? &*found : nullptr;
}

void Call::fail_for(std::string_view attribute) const {
  fail(ErrorCode::kInvalidArgument, "the attribute \"{}\" {}", attribute,
       has(attribute) ? "has the wrong type" : "is missing");
}

std::optional<Axes> Call::axes(std::string_view attribute, int input) const {
  if (has_input(input)) return to_axes(constant_integers(input));
  return has(attribute) ? std::optional(to_axes(integers(attribute))) : std::nullopt;
}

Wires Call::captures() const {
  Wires wires;
  for (const auto& [name, wire] : captured_) {
    if (!wire.is_constant()) wires.push_back(wire);
  }
  return wires;
}

Call Call::within(Graph& inner) const {
  Bindings captured;
  for (const auto& [name, wire] : captured_) captured.emplace_back(name, pass_into(inner, wire));
  return {node_, inner, {}, std::move(captured), environment_};
}

Wires Call::inline_subgraph(std::string_view attribute, const Wires& inputs) const {
  const SourceGraph& source = *get<GraphPtr>(attribute);
  return lower_into(graph_, source, bind_inputs(captured_, source, inputs), environment_);
}

Wire pass_into(Graph& inner, Wire outer) {
  return outer.is_constant() ? inner.import_constant(outer) : inner.add_input(outer.type(), outer.name());
}

Axes to_axes(std::span<const int64_t> integers) {
  Axes axes;
  for (const int64_t axis : integers) {
    require(axis >= -kMaxRank && axis < kMaxRank, "there is no axis {}", axis);
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

}  // namespace runnel::onnx

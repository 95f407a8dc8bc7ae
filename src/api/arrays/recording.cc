#include "api/arrays/recording.h"

#include <algorithm>

#include "onnx/functions.h"
#include "onnx/lower.h"
#include "onnx/scope.h"
#include "onnx/upgrade.h"
#include "runnel/builder.hpp"

namespace runnel {
namespace {

constexpr int64_t kIrVersion = 10;  // The one that came with the base opset.

void check_declaration(const TensorInfo& info) {
  if (info.element) return check_declaration(*info.element);
  require(info.kind == TensorInfo::Kind::kTensor, "a container must say what it holds");
  require(info.dtype != DType::kUndefined, "an input needs an element type");
  for (const AxisInfo& axis : info.shape.value_or(std::vector<AxisInfo>())) {
    require(axis.size.value_or(0) >= 0, "the size {} is negative; a free size has a name, or nothing",
            axis.size.value_or(0));
  }
}

onnx::NodePtr identity(const std::string& from, const std::string& to) {
  return std::make_shared<onnx::SourceNode>(
      onnx::SourceNode{.name = to, .op_type = "Identity", .inputs = {from}, .outputs = {to}});
}

/// The standard's Identity takes no maps, so an output that would copy them makes them again.
void repeat_zip_maps(std::vector<onnx::NodePtr>& nodes) {
  std::unordered_map<std::string, onnx::NodePtr> makers;
  for (onnx::NodePtr& node : nodes) {
    if (node->op_type == "Identity" && makers.contains(node->inputs[0])) {
      const auto again = std::make_shared<onnx::SourceNode>(*makers[node->inputs[0]]);
      again->outputs = node->outputs;
      node = again;
    }
    if (node->op_type == "ZipMap") makers[node->outputs[0]] = node;
  }
}

}  // namespace

void raise_opsets(onnx::Opsets& opsets, const onnx::Opsets& needed) {
  for (const auto& [domain, version] : needed) opsets[domain] = std::max(opsets[domain], version);
}

Recording::Recording(std::shared_ptr<Recording> parent)
    : parent_(std::move(parent)), shared_(parent_ ? parent_->shared_ : std::make_shared<Shared>()) {}

bool Recording::is_within(const Recording& outer) const {
  return this == &outer || (parent_ && parent_->is_within(outer));
}

bool Recording::is_taken(const Addition& addition, const std::string& name) const {
  return shared_->names.contains(name) || addition.graph.initializers.contains(name);
}

std::string Recording::generate_name(Addition& addition, std::string_view stem) const {
  while (true) {
    std::string name = fmt::format("{}:{}", stem, addition.generated_names++);
    if (!is_taken(addition, name)) return name;
  }
}

std::string Recording::claim_name(Addition& addition, std::string_view name) const {
  require(!name.empty(), "the name is empty");
  if (parent_) return generate_name(addition, name);
  require(!is_taken(addition, std::string(name)), "the name \"{}\" is taken", name);
  return std::string(name);
}

std::string Recording::refer_to(Addition& addition, const Array& array) const {
  if (array.is_recorded()) {
    require(is_within(*array.state().recording), "\"{}\" belongs to another builder", array.name());
    return array.name();
  }
  const bool keeps_name = !array.name().empty() && !is_taken(addition, array.name());
  std::string name = keeps_name ? array.name() : generate_name(addition, "constant");
  addition.graph.initializers[name] = std::make_shared<StoredTensor>(array.tensor().clone());
  return name;
}

Wire Recording::wire_named(const std::string& name) {
  if (const auto found = wires_.find(name); found != wires_.end()) return found->second;
  const Wire outer = parent_ ? parent_->wire_named(name) : Wire();
  return outer ? wires_[name] = onnx::pass_into(checked_, outer) : outer;
}

Array Recording::array_named(const std::string& name) {
  return Array(std::make_shared<Array::State>(Array::State{.name = name, .recording = shared_from_this()}));
}

std::vector<Array> Recording::commit(Addition addition) {
  onnx::SourceGraph& added = addition.graph;
  onnx::Bindings bindings;
  for (const onnx::NodePtr& node : added.nodes) {
    for (const auto& names : {node->inputs, onnx::captured_names(*node)}) {
      for (const std::string& name : names) {
        if (const Wire wire = wire_named(name)) bindings.emplace_back(name, wire);
      }
    }
  }
  const Wires wires = onnx::lower_into(checked_, added, bindings,
                                       std::make_shared<onnx::Environment>(onnx::Environment{addition.opsets}));

  std::vector<Array> results;
  for (const TensorInfo& output : added.outputs) {
    wires_[output.name] = wires[results.size()];
    results.push_back(array_named(output.name));
  }
  for (const auto& [name, tensor] : added.initializers) shared_->names.insert(name);
  for (const onnx::NodePtr& node : added.nodes) shared_->names.insert(node->outputs.begin(), node->outputs.end());
  source_.initializers.merge(added.initializers);
  source_.nodes.insert(source_.nodes.end(), added.nodes.begin(), added.nodes.end());
  shared_->opsets = std::move(addition.opsets);
  shared_->generated_names = addition.generated_names;
  return results;
}

Array Recording::add_input(TensorInfo info) {
  check_declaration(info);
  Addition addition = begin();
  info.name = claim_name(addition, info.name);
  info.alias.clear();
  info.quantization = {};

  // Sizes of one name get one symbol, so that results can be described by that name.
  Type type = onnx::declared_type(info);
  std::vector<NamedSize> named = named_sizes_;
  std::vector<std::pair<int, size_t>> named_axes;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const AxisInfo& declared = (*info.shape)[axis];
    if (declared.size || declared.name.empty()) continue;
    auto found = std::ranges::find(named, declared.name, &NamedSize::name);
    if (found == named.end()) found = named.insert(found, {declared.name, Dim::unknown()});
    named_axes.emplace_back(axis, found - named.begin());
    type.shape[axis] = Dim::symbol(-1 - static_cast<int>(found - named.begin()));  // Unlike any of a parent's.
  }
  const Wire wire = checked_.add_input(type, info.name);
  for (const auto& [axis, index] : named_axes) named[index].size = wire.dim(axis);

  named_sizes_ = std::move(named);
  wires_[info.name] = wire;
  shared_->names.insert(info.name);
  shared_->generated_names = addition.generated_names;
  return array_named(source_.inputs.emplace_back(std::move(info)).name);
}

Array Recording::add_constant(const Tensor& tensor, std::string_view name) {
  Addition addition = begin();
  const std::string own = name.empty() ? generate_name(addition, "constant") : claim_name(addition, name);
  addition.graph.initializers[own] = std::make_shared<StoredTensor>(tensor.clone());
  addition.graph.outputs = {{.name = own}};
  return commit(std::move(addition))[0];
}

std::vector<Array> Recording::add(const Operation& operation) {
  for (const auto& [name, graph] : operation.graphs()) {
    require(graph.get().recording().parent() == this, "\"{}\" must come from this builder's subgraph()", name);
  }
  Addition addition = begin();
  onnx::SourceNode node = operation.to_node(addition.opsets);
  for (size_t i = 0; i < operation.input_count(); ++i) {
    if (const Array* input = operation.input(i)) node.inputs[i] = refer_to(addition, *input);
  }
  for (std::string& name : node.outputs) {
    name = generate_name(addition, node.op_type);
    addition.graph.outputs.push_back({.name = name});
  }
  node.name = node.outputs[0];
  addition.graph.nodes = {std::make_shared<onnx::SourceNode>(std::move(node))};
  return commit(std::move(addition));
}

std::vector<Array> Recording::add_model(const onnx::SourceModel& model, std::span<const Array> inputs) {
  Addition addition = begin();
  raise_opsets(addition.opsets, model.opsets);
  const int64_t opset = onnx::opset_of(model.opsets, {});
  onnx::SourceGraph called = onnx::with_prefix(onnx::upgraded(model.graph, opset), generate_name(addition, "model"));
  for (size_t i = 0; i < inputs.size(); ++i) {
    addition.graph.nodes.push_back(identity(refer_to(addition, inputs[i]), called.inputs[i].name));
  }
  addition.graph.nodes.insert(addition.graph.nodes.end(), called.nodes.begin(), called.nodes.end());
  addition.graph.initializers.merge(called.initializers);
  addition.graph.outputs = called.outputs;
  std::vector<Array> results = commit(std::move(addition));
  for (const TensorInfo& output : called.outputs) declared_[output.name] = without_sizes(onnx::declared_type(output));
  return results;
}

void Recording::add_output(std::string_view name, const Array& value) {
  require(std::ranges::count(source_.outputs, name, &TensorInfo::name) == 0, "there is an output \"{}\" already", name);
  if (!parent_ && value.state().recording.get() == this && value.name() == name) {
    return source_.outputs.push_back(describe(value.name()));
  }
  Addition addition = begin();
  const std::string own = claim_name(addition, name);
  // Without its name, an eager array cannot take the one that the output needs.
  const std::string from = refer_to(addition, value.is_recorded() ? value : Array(value.value()));
  addition.graph.nodes = {identity(from, own)};
  addition.graph.outputs = {{.name = own}};
  commit(std::move(addition));
  source_.outputs.emplace_back(value.info()).name = own;
}

TensorInfo describe(const Type& type, std::span<const NamedSize> named_sizes) {
  TensorInfo info{.dtype = type.dtype};
  if (type.element) info.element = std::make_shared<TensorInfo>(describe(*type.element, named_sizes));
  if (type.kind == Type::Kind::kSequence) info.kind = TensorInfo::Kind::kSequence;
  if (type.kind == Type::Kind::kMap) info.kind = TensorInfo::Kind::kMap;
  if (type.kind == Type::Kind::kOptional) info.kind = TensorInfo::Kind::kOptional;
  if (!type.is_tensor()) return info;
  info.shape.emplace();
  for (const Dim& size : type.shape) {
    AxisInfo& axis = info.shape->emplace_back();
    const auto named = std::ranges::find(named_sizes, size, &NamedSize::size);
    if (size.is_constant()) axis.size = size.value();
    if (named != named_sizes.end()) axis.name = named->name;
  }
  return info;
}

TensorInfo Recording::describe(const std::string& name) const {
  const Type& inferred = wires_.at(name).type();
  const bool needs_hint = inferred.kind == Type::Kind::kUnknown && declared_.contains(name);
  TensorInfo info = runnel::describe(needs_hint ? declared_.at(name) : inferred, named_sizes_);
  info.name = name;
  return info;
}

onnx::SourceModel Recording::source() const {
  require(!source_.outputs.empty(), "the builder has no outputs; name one with output()");
  onnx::SourceGraph graph{source_.inputs, source_.outputs, {}, onnx::needed_nodes(source_)};
  repeat_zip_maps(graph.nodes);
  const auto keep = [&](const std::string& name) {
    const auto found = source_.initializers.find(name);
    if (found != source_.initializers.end()) graph.initializers.insert(*found);
  };
  for (const TensorInfo& output : graph.outputs) keep(output.name);
  for (const onnx::NodePtr& node : graph.nodes) {
    std::ranges::for_each(node->inputs, keep);
    std::ranges::for_each(onnx::captured_names(*node), keep);
  }
  return {kIrVersion, shared_->opsets, "runnel", metadata, std::move(graph)};
}

onnx::SourceModel Recording::whole_model() const {
  require(!parent_, "a subgraph is no model; give it to an operator such as If or Loop");
  return source();
}

}  // namespace runnel

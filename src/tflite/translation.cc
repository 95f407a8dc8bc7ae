#include "tflite/translation.h"

#include <algorithm>

#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

constexpr int kMostNesting = 32;
constexpr size_t kMostCallsOfEach = 256;

std::string name_operator(const Frame& frame, int index) {
  const std::string& name = frame.graph.operators[index].name;
  const std::string place = frame.subgraph == 0 ? "" : fmt::format(" of subgraph {}", frame.subgraph);
  return fmt::format("{} #{}{}", name.empty() ? "operator" : name, index, place);
}

Names names_of_plain_tensors(const File& file) {
  Names names;
  for (const SubgraphDef& graph : file.subgraphs()) {
    for (const TensorId id : graph.inputs) {
      if (tensor_at(graph, id).is_variable) names.reserve(graph.tensors[id].name);
    }
    for (const TensorDef& tensor : graph.tensors) {
      if (!tensor.is_variable && tensor.dtype != DType::kUndefined) names.reserve(tensor.name);
    }
  }
  return names;
}

}  // namespace

void Variable::note(const TensorDef& stored) {
  const TensorInfo seen = describe(stored);
  if (!info) info = seen;
  if (!initial) initial = zeros_for(stored);
  info->name = input.name;
  if (info->shape && info->shape->size() != seen.shape->size()) info->shape.reset();
  for (size_t axis = 0; info->shape && axis < info->shape->size(); ++axis) {
    if ((*info->shape)[axis].size != (*seen.shape)[axis].size) (*info->shape)[axis] = {};
  }
}

Translation::Translation(const StoredModel& model, Writer& writer) : model_(model), writer_(writer) {
  for (const SubgraphDef& graph : model.file().subgraphs()) allowance_ += kMostCallsOfEach * graph.operators.size();
  declare_variables();
}

// A loop must know of every variable before its body is translated.
void Translation::declare_variables() {
  Names names = names_of_plain_tensors(model_.file());
  const auto add_variable = [&](const std::string& name) {
    Expr input = writer_.declare(names.claim(name.empty() ? "variable" : name));
    variables_.push_back({input, input});
    return input;
  };
  for (int subgraph = 0; subgraph < std::ssize(model_.file().subgraphs()); ++subgraph) {
    const SubgraphDef& graph = model_.file().subgraphs()[subgraph];
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      if (graph.tensors[id].is_variable) variable_tensors_[{subgraph, id}] = add_variable(graph.tensors[id].name);
    }
    for (int index = 0; index < std::ssize(graph.operators); ++index) {
      const schema::VarHandleOptions* options = model_.op(subgraph, index).options_as_VarHandleOptions();
      if (options == nullptr) continue;
      Expr& known = handles_[{text_of(options->container()), text_of(options->shared_name())}];
      if (!known) known = add_variable(text_of(options->shared_name()));
    }
  }
}

Expr Translation::handle(const schema::VarHandleOptions& options) const {
  const auto found = handles_.find({text_of(options.container()), text_of(options.shared_name())});
  require(found != handles_.end(), "it names no variable");
  return found->second;
}

Variable& Translation::variable(const Expr& handle) {
  const auto found = std::ranges::find(variables_, handle, &Variable::input);
  if (found == variables_.end()) fail(ErrorCode::kUnsupported, "which variable it uses must be known before a run");
  return *found;
}

Frame Translation::open(int64_t subgraph, const Exprs& inputs) const {
  const SubgraphDef& graph = subgraph_at(model_.file(), subgraph);
  require(inputs.size() == graph.inputs.size(), "subgraph {} takes {} inputs, but gets {}", subgraph,
          graph.inputs.size(), inputs.size());
  Frame frame{static_cast<int>(subgraph), graph, Exprs(graph.tensors.size()), Exprs(graph.tensors.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensor_at(graph, graph.inputs[i]);
    frame.values[graph.inputs[i]] = inputs[i];
  }
  return frame;
}

Exprs Translation::call(int64_t subgraph, const Exprs& inputs) {
  Frame frame = open(subgraph, inputs);
  run(frame);
  Exprs outputs;
  for (const TensorId id : frame.graph.outputs) outputs.push_back(value(frame, id));
  return outputs;
}

void Translation::run(Frame& frame) {
  require(depth_ < kMostNesting && frame.graph.operators.size() <= allowance_, "subgraphs call one another too deeply");
  allowance_ -= frame.graph.operators.size();
  const std::string caller = writer_.origin();
  ++depth_;
  for (int index = 0; index < std::ssize(frame.graph.operators); ++index) {
    try {
      translate_operator(frame, index);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kParse) throw;
      fail(error.code(), "{}: {}", name_operator(frame, index), error.what());
    }
  }
  --depth_;
  writer_.set_origin(caller);
}

void Translation::translate_operator(Frame& frame, int index) {
  const OperatorDef& op = frame.graph.operators[index];
  for (const TensorId id : op.outputs) tensor_at(frame.graph, id);
  for (const TensorId id : op.inputs) {
    if (id != -1) tensor_at(frame.graph, id);
  }
  writer_.set_origin(name_operator(frame, index));
  Exprs results;
  try {
    results = translator_of(op)(Call(*this, frame, index)).values;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    obstacles_[error.what()].insert(name_operator(frame, index));
    results = writer_.declare_several(op.outputs.size());
  }
  require(results.size() >= op.outputs.size(), "it has {} outputs, not {}", results.size(), op.outputs.size());
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const TensorId id = op.outputs[i];
    // A handle is known by its own name, and a tensor that is written twice keeps its name for the first value.
    const bool is_named = frame.names[id] && frame.graph.tensors[id].dtype != DType::kUndefined && !frame.values[id];
    if (is_named) writer_.define(frame.names[id], results[i]);
    frame.values[id] = is_named ? frame.names[id] : results[i];
  }
}

onnx::TensorPtr Translation::constant(const Frame& frame, TensorId id) {
  if (frame.values[id] || frame.graph.tensors[id].is_variable) return nullptr;
  auto& [tensor, name] = constants_[{frame.subgraph, id}];
  if (!tensor) tensor = read_constant(model_, frame.subgraph, id);
  return tensor;
}

Expr Translation::value(Frame& frame, TensorId id) {
  const TensorDef& tensor = tensor_at(frame.graph, id);
  if (frame.values[id]) return frame.values[id];
  if (tensor.is_variable) {
    Variable& state = variable(variable_tensors_.at({frame.subgraph, id}));
    state.note(tensor);
    return state.current;
  }
  require(constant(frame, id) != nullptr, "tensor {}, \"{}\", has no data and nothing computes it before this", id,
          tensor.name);
  auto& [weight, name] = constants_.at({frame.subgraph, id});
  if (!name) {
    name = frame.names[id] ? frame.names[id] : writer_.declare("weight");
    writer_.define(name, weight);
  }
  return name;
}

void Translation::update(Frame& frame, TensorId id, const Expr& value) {
  // State that the caller feeds, or that is stored as a constant, starts afresh on each run.
  if (frame.values[id] || !frame.graph.tensors[id].is_variable) return;
  variable(variable_tensors_.at({frame.subgraph, id})).current = value;
}

std::vector<std::string> Translation::obstacles() const {
  std::vector<std::string> lines;
  for (const auto& [reason, operators] : obstacles_) {
    const std::string others = operators.size() > 1 ? fmt::format(" and {} more", operators.size() - 1) : "";
    lines.push_back(fmt::format("{}{}: {}", *operators.begin(), others, reason));
  }
  return lines;
}

}  // namespace runnel::tflite

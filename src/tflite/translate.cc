#include "tflite/translate.h"

#include <algorithm>
#include <new>

#include "base/dtype.h"
#include "base/error.h"
#include "tflite/tensors.h"
#include "tflite/translation.h"

namespace runnel::tflite {
namespace {

using NamedTensors = std::vector<std::pair<std::string, TensorId>>;

std::vector<std::string> signature_names(const File& file) {
  Names taken;
  std::vector<std::string> names;
  for (const SignatureDef& signature : file.signatures()) {
    names.push_back(taken.claim(signature.name.empty() ? "signature" : signature.name));
  }
  return names;
}

/// Null for a file that has none.
const SignatureDef* choose_signature(const File& file, const std::string& name) {
  const std::vector<std::string> names = signature_names(file);
  const std::string listing = names.empty() ? "none" : join(names);
  if (name.empty()) {
    require(names.size() <= 1, "the model has several signatures; choose one of: {}", listing);
    return names.empty() ? nullptr : file.signatures().data();
  }
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "there is no signature \"{}\"; the model has {}", name, listing);
  return &file.signatures()[found - names.begin()];
}

/// The entries that hold text, which writers pad with zeros.
Metadata text_metadata(const File& file) {
  Metadata texts;
  for (auto [name, text] : file.metadata()) {
    text.erase(text.find_last_not_of('\0') + 1);
    const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
    if (!text.empty() && std::ranges::none_of(text, is_control)) texts[name] = text;
  }
  return texts;
}

/// By tensor, a name of its own. Inputs and outputs choose first, and a stored name goes before one that is made up.
Exprs name_tensors(const SubgraphDef& graph, Writer& writer) {
  std::vector<TensorId> order = graph.inputs;
  order.insert(order.end(), graph.outputs.begin(), graph.outputs.end());
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) order.push_back(id);
  std::set<std::string_view> seen = {""};
  Exprs names(graph.tensors.size());
  for (const TensorId id : order) {
    const std::string& name = tensor_at(graph, id).name;
    if (seen.insert(name).second) names[id] = writer.declare(name);
  }
  for (const TensorId id : order) {
    const std::string& name = graph.tensors[id].name;
    if (!names[id]) names[id] = writer.declare(name.empty() ? fmt::format("tensor_{}", id) : name);
  }
  return names;
}

/// Inputs or outputs, each with the name that the signature gives it as its alias.
std::vector<TensorInfo> describe_all(const SubgraphDef& graph, const std::vector<TensorId>& ids, const Exprs& names,
                                     NamedTensors aliases) {
  Names shown;
  std::vector<TensorInfo> infos;
  for (const TensorId id : ids) {
    TensorInfo& info = infos.emplace_back(describe(tensor_at(graph, id)));
    info.name = names[id].name;
    const auto alias = std::ranges::find(aliases, id, &NamedTensors::value_type::second);
    info.alias = shown.claim(alias != aliases.end() && !alias->first.empty() ? alias->first : info.name);
    if (info.alias == info.name) info.alias.clear();
    if (alias != aliases.end()) aliases.erase(alias);  // A tensor that is given twice has two.
  }
  return infos;
}

/// Declares the model's inputs and outputs, and gives the names of the subgraph's tensors.
Exprs declare_interface(const File& file, const Entry& entry, const SignatureDef* signature, Writer& writer) {
  const SubgraphDef& graph = subgraph_at(file, entry.subgraph);
  Exprs names = name_tensors(graph, writer);
  const SignatureDef aliases = signature != nullptr ? *signature : SignatureDef();
  onnx::SourceGraph& source = writer.model().graph;
  source.inputs = describe_all(graph, graph.inputs, names, aliases.inputs);
  source.outputs = describe_all(graph, entry.outputs.value_or(graph.outputs), names, aliases.outputs);
  for (const auto& [position, shape] : entry.input_shapes) {
    std::vector<AxisInfo>& axes = source.inputs.at(position).shape.emplace();
    for (const int64_t size : shape) axes.push_back({size >= 0 ? std::optional(size) : std::nullopt});
  }
  return names;
}

/// A variable that nothing changes is a weight, unless another signature might change it.
void declare_variables(Translation& translation) {
  onnx::SourceModel& source = translation.writer().model();
  for (const Variable& variable : translation.variables()) {
    if (!variable.info) continue;
    if (variable.current == variable.input && source.signatures.size() <= 1) {
      translation.writer().define(variable.input, variable.initial);
      continue;
    }
    source.graph.inputs.push_back(*variable.info);
    source.graph.outputs.push_back({.name = variable.current.name});
    source.variables.push_back(variable.initial);
  }
}

void translate_entry(Translation& translation, const Entry& entry, const Exprs& names) {
  const SubgraphDef& graph = subgraph_at(translation.model().file(), entry.subgraph);
  Exprs inputs;
  for (const TensorId id : graph.inputs) {
    element_type(graph.tensors[id]);
    require(std::ranges::count(graph.inputs, id) == 1, "tensor {} is an input twice", id);
    inputs.push_back(names[id]);
  }
  Frame frame = translation.open(entry.subgraph, inputs);
  frame.names = names;
  translation.run(frame);
  const std::vector<TensorId> outputs = entry.outputs.value_or(graph.outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    element_type(graph.tensors[outputs[i]]);
    TensorInfo& info = translation.writer().model().graph.outputs[i];
    const std::string value = translation.value(frame, outputs[i]).name;
    if (value != info.name && info.alias.empty()) info.alias = info.name;
    info.name = value;
  }
  declare_variables(translation);
}

onnx::SourceModel translate(const StoredModel& model, const Entry& entry, const SignatureDef* signature) try {
  constexpr uint32_t kVersion = 3;
  if (const uint32_t version = model.file().version(); version != kVersion) {
    fail(ErrorCode::kUnsupported, "the file has schema version {}, but only {} is known", version, kVersion);
  }
  Writer writer;
  writer.model().producer = model.file().description();
  writer.model().metadata = text_metadata(model.file());
  writer.model().signatures = signature_names(model.file());
  Translation translation(model, writer);
  const Exprs names = declare_interface(model.file(), entry, signature, writer);
  try {
    translate_entry(translation, entry, names);
  } catch (const Error&) {
    if (translation.obstacles().empty()) throw;  // Otherwise those are the news, and may be the cause.
  }
  if (const std::vector<std::string> obstacles = translation.obstacles(); !obstacles.empty()) {
    fail(ErrorCode::kUnsupported, "the model cannot run:\n  {}", join(obstacles, "\n  "));
  }
  return writer.finish();
} catch (const Error& error) {
  throw Error(error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kInvalidModel : error.code(), error.what());
} catch (const std::bad_alloc&) {
  fail(ErrorCode::kOutOfMemory, "reading the model ran out of memory");
}

Entry entry_of(const SignatureDef* signature) {
  return {signature != nullptr ? static_cast<int>(signature->subgraph) : 0};
}

}  // namespace

onnx::SourceModel translate(const Bytes& bytes, std::string_view what, const std::string& signature) {
  const StoredModel model(bytes, what);
  const SignatureDef* chosen = choose_signature(model.file(), signature);
  return translate(model, entry_of(chosen), chosen);
}

onnx::SourceModel translate(const Bytes& bytes, const Entry& entry) {
  return translate(StoredModel(bytes, "the data"), entry, nullptr);
}

ModelSummary summarize_as_stored(const Bytes& bytes, std::string_view what) {
  const File file = StoredModel(bytes, what).file();
  ModelSummary summary{.format = fmt::format("TFLite (schema {})", file.version()),
                       .producer = file.description(),
                       .metadata = text_metadata(file),
                       .signatures = signature_names(file)};
  std::set<uint32_t> counted_buffers;
  for (const SubgraphDef& graph : file.subgraphs()) {
    for (const OperatorDef& op : graph.operators) ++summary.operators[op.name];
    for (const TensorDef& tensor : graph.tensors) {
      const auto size = static_cast<int64_t>(std::min<uint64_t>(tensor.data_size, bytes.size()));
      if (size == 0 || !counted_buffers.insert(tensor.buffer).second) continue;
      summary.weight_bytes += size;
      if (is_number_or_bool(tensor.dtype)) summary.weight_count += size * 8 / bit_width(tensor.dtype);
    }
  }
  try {
    Writer writer;
    const SignatureDef* first = file.signatures().empty() ? nullptr : file.signatures().data();
    declare_interface(file, entry_of(first), first, writer);
    std::ranges::transform(writer.model().graph.inputs, std::back_inserter(summary.inputs), onnx::as_shown);
    std::ranges::transform(writer.model().graph.outputs, std::back_inserter(summary.outputs), onnx::as_shown);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): translating reports it, as an obstacle.
  }
  return summary;
}

}  // namespace runnel::tflite

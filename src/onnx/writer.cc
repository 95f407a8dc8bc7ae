#include "onnx/writer.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>
#include <unordered_set>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/range.h"
#include "onnx/fields.h"
#include "onnx/gradients.h"

namespace runnel::onnx {
namespace {

using Message = protozero::pbf_writer;

constexpr int64_t kLargestMessage = INT32_MAX;

int64_t tensor_size(const StoredTensor& tensor) { return StoredTensor::packed_size(tensor.dtype(), tensor.shape()); }

/// protozero drops a nested message that stays empty, but an empty shape or axis says something.
template <class Fill>
void add_small_message(Message& parent, uint32_t field, const Fill& fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  parent.add_message(field, bytes);
}

void add_entry(Message& parent, uint32_t field, const std::string& key, const std::string& value) {
  Message entry(parent, field);
  entry.add_string(StringStringEntryProto::kKey, key);
  entry.add_string(StringStringEntryProto::kValue, value);
}

void write_shape(Message& message, const std::vector<AxisInfo>& shape) {
  using enum TensorTypeProto::Field;
  for (const AxisInfo& axis : shape) {
    add_small_message(message, kDim, [&](Message& dim) {
      if (axis.size) return dim.add_int64(kDimValue, *axis.size);
      if (!axis.name.empty()) dim.add_string(kDimParam, axis.name);
    });
  }
}

void write_type(Message& message, const TensorInfo& info) {
  constexpr std::array<uint32_t, 4> kFieldOfKind = {TypeProto::kTensor, TypeProto::kSequence, TypeProto::kMap,
                                                    TypeProto::kOptional};
  using enum TensorTypeProto::Field;
  add_small_message(message, kFieldOfKind.at(static_cast<size_t>(info.kind)), [&](Message& type) {
    const bool is_map = info.kind == TensorInfo::Kind::kMap;
    if (is_map || info.kind == TensorInfo::Kind::kTensor) type.add_int32(kElementType, static_cast<int>(info.dtype));
    if (info.kind == TensorInfo::Kind::kTensor) {
      if (info.shape) add_small_message(type, kShape, [&](Message& shape) { write_shape(shape, *info.shape); });
    } else if (info.element) {
      add_small_message(type, is_map ? 2 : 1, [&](Message& element) { write_type(element, *info.element); });
    }
  });
}

/// The oldest that has the opset, and that allows initializers which are not inputs.
int64_t least_ir_version(int64_t opset) {
  constexpr std::array<int64_t, 9> kFirstOpsetsFromIr5 = {10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + (std::ranges::upper_bound(kFirstOpsetsFromIr5, opset) - kFirstOpsetsFromIr5.begin());
}

Opsets opsets_of_all_domains(const SourceModel& model) {
  Opsets opsets = model.opsets;
  opsets.emplace("", 1);
  for_each_graph(model.graph, [&](const SourceGraph& graph) {
    for (const NodePtr& node : graph.nodes) opsets.emplace(node->domain, 1);
  });
  return opsets;
}

class ModelWriter {
 public:
  enum class Dialect : uint8_t { kStandard, kExact };

  ModelWriter(Dialect dialect, PlaceTensor place) : is_exact_(dialect == Dialect::kExact), place_(place) {}

  std::string write(const SourceModel& model) {
    using enum ModelProto::Field;
    const Opsets opsets = is_exact_ ? model.opsets : opsets_of_all_domains(model);
    Message message(bytes_);
    message.add_int64(kIrVersion, std::max(model.ir_version, is_exact_ ? 0 : least_ir_version(opsets.at(""))));
    message.add_string(kProducer, model.producer);
    write_graph({message, kGraph}, model.graph);
    for (const auto& [domain, version] : opsets) {
      Message opset(message, kOpset);
      opset.add_string(OperatorSetIdProto::kDomain, domain);
      opset.add_int64(OperatorSetIdProto::kVersion, version);
    }
    for (const auto& [key, value] : model.metadata) add_entry(message, kMetadata, key, value);
    for (const TensorPtr& variable : model.variables) {
      if (is_exact_) write_tensor({message, kVariable}, "", *variable);
    }
    make_room(0);
    return std::move(bytes_);
  }

 private:
  void make_room(size_t more) const {
    if (bytes_.size() + more <= kLargestMessage) return;
    fail(ErrorCode::kUnsupported, "the model takes over 2 GB, which ONNX allows only for weights beside a file");
  }

  void write_graph(Message message, const SourceGraph& graph) {
    using enum GraphProto::Field;
    // Several nodes may stand for one operator of another format, but ONNX Runtime refuses a name that repeats.
    std::unordered_set<std::string> names;
    for (const NodePtr& node : is_exact_ ? graph.nodes : needed_nodes(graph)) {
      std::string name = node->name;
      while (!is_exact_ && !name.empty() && !names.insert(name).second) name += fmt::format("/{}", names.size());
      write_node({message, kNode}, *node, name);
    }
    message.add_string(kName, "graph");
    for (const auto& [name, tensor] : graph.initializers) write_tensor({message, kInitializer}, name, *tensor);
    for (const TensorInfo& input : graph.inputs) write_value_info({message, kInput}, input);
    for (const TensorInfo& output : graph.outputs) write_value_info({message, kOutput}, output);
  }

  void write_value_info(Message message, const TensorInfo& info) const {
    using enum ValueInfoProto::Field;
    message.add_string(kName, info.name);
    if (info.kind != TensorInfo::Kind::kTensor || info.dtype != DType::kUndefined || info.shape) {
      add_small_message(message, kType, [&](Message& type) { write_type(type, info); });
    }
    if (!is_exact_) return;
    const auto& [scales, zero_points, axis] = info.quantization;
    if (!info.alias.empty()) message.add_string(kAlias, info.alias);
    message.add_packed_float(kScales, scales.begin(), scales.end());
    message.add_packed_int64(kZeroPoints, zero_points.begin(), zero_points.end());
    if (axis != 0) message.add_int64(kAxis, axis);
  }

  void write_node(Message message, const SourceNode& node, const std::string& name) {
    using enum NodeProto::Field;
    for (const std::string& input : node.inputs) message.add_string(kInput, input);
    for (const std::string& output : node.outputs) message.add_string(kOutput, output);
    if (!name.empty()) message.add_string(kName, name);
    message.add_string(kOpType, node.op_type);
    for (const Attribute& attribute : node.attributes) {
      const bool is_unusable = std::holds_alternative<std::monostate>(attribute.value);
      if ((is_unusable && !is_exact_) || is_gradient_body(node, attribute)) continue;
      // The reader has made a sparse constant dense.
      const bool was_sparse = qualified_type(node) == "Constant" && attribute.name == "sparse_value";
      write_attribute({message, kAttribute}, was_sparse ? "value" : attribute.name, attribute);
    }
    if (!node.domain.empty()) message.add_string(kDomain, node.domain);
    if (is_exact_) message.add_int64(kPosition, node.position);
  }

  void write_attribute(Message message, const std::string& name, const Attribute& attribute) {
    message.add_string(AttributeProto::kName, name);
    const AttributeType type =
        std::visit([&](const auto& value) { return write_value(message, value); }, attribute.value);
    message.add_int32(AttributeProto::kType, static_cast<int>(type));
  }

  // Each of these writes an attribute's value, and gives its type.
  static AttributeType write_value(Message& /*message*/, std::monostate /*nothing*/) {
    return AttributeType::kUndefined;
  }

  static AttributeType write_value(Message& message, int64_t value) {
    message.add_int64(AttributeProto::kI, value);
    return AttributeType::kInt;
  }

  AttributeType write_value(Message& message, double value) const {
    is_exact_ ? message.add_double(AttributeProto::kDouble, value)
              : message.add_float(AttributeProto::kF, static_cast<float>(value));
    return AttributeType::kFloat;
  }

  static AttributeType write_value(Message& message, const std::string& value) {
    message.add_string(AttributeProto::kS, value);
    return AttributeType::kString;
  }

  AttributeType write_value(Message& message, const TensorPtr& tensor) {
    write_tensor({message, AttributeProto::kT}, "", *tensor);
    return AttributeType::kTensor;
  }

  AttributeType write_value(Message& message, const GraphPtr& graph) {
    write_graph({message, AttributeProto::kG}, *graph);
    return AttributeType::kGraph;
  }

  static AttributeType write_value(Message& message, const TensorInfo& info) {
    add_small_message(message, AttributeProto::kTypeProto, [&](Message& type) { write_type(type, info); });
    return AttributeType::kTypeProto;
  }

  static AttributeType write_value(Message& message, const std::vector<int64_t>& values) {
    message.add_packed_int64(AttributeProto::kInts, values.begin(), values.end());
    return AttributeType::kInts;
  }

  AttributeType write_value(Message& message, const std::vector<double>& values) const {
    if (is_exact_) {
      message.add_packed_double(AttributeProto::kDoubles, values.begin(), values.end());
    } else {
      const std::vector<float> floats(values.begin(), values.end());
      message.add_packed_float(AttributeProto::kFloats, floats.begin(), floats.end());
    }
    return AttributeType::kFloats;
  }

  static AttributeType write_value(Message& message, const std::vector<std::string>& values) {
    for (const std::string& value : values) message.add_string(AttributeProto::kStrings, value);
    return AttributeType::kStrings;
  }

  void write_tensor(Message message, const std::string& name, const StoredTensor& tensor) {
    using enum TensorProto::Field;
    for (const int64_t size : tensor.shape()) message.add_int64(kDims, size);
    message.add_int32(kDataType, static_cast<int>(tensor.dtype()));
    if (!name.empty()) message.add_string(kName, name);
    if (tensor.dtype() == DType::kString) {
      const Tensor strings = tensor.tensor().dense();
      for (const std::string& text : strings.values<std::string>()) {
        make_room(text.size());
        message.add_string(kStringData, text);
      }
    } else if (const std::optional<ExternalPlace>& place = place_of(tensor)) {
      add_entry(message, kExternalData, "location", place->location);
      add_entry(message, kExternalData, "offset", std::to_string(place->offset));
      add_entry(message, kExternalData, "length", std::to_string(tensor_size(tensor)));
      message.add_int32(kDataLocation, 1);
    } else if (const Bytes raw = tensor.bytes(); raw.size() != 0) {
      make_room(raw.size());
      raw.check();
      const std::string_view text = raw.text();
      message.add_bytes(kRawData, text.data(), text.size());
      raw.release_pages();
    }
  }

  /// A tensor that several graphs share is placed once.
  const std::optional<ExternalPlace>& place_of(const StoredTensor& tensor) {
    const auto [entry, is_new] = places_.try_emplace(&tensor);
    if (is_new) entry->second = place_(tensor);
    return entry->second;
  }

  bool is_exact_;
  PlaceTensor place_;
  std::string bytes_;
  std::unordered_map<const StoredTensor*, std::optional<ExternalPlace>> places_;
};

}  // namespace

std::string write_model(const SourceModel& model) {
  const auto nowhere = [](const StoredTensor& /*tensor*/) { return std::optional<ExternalPlace>(); };
  return ModelWriter(ModelWriter::Dialect::kStandard, nowhere).write(model);
}

void write_model(const SourceModel& model, const std::filesystem::path& path) {
  constexpr int64_t kMostInlineBytes = 2'000'000'000;  // Which leaves room for the nodes.
  constexpr int64_t kSmallestExternal = 1024;
  constexpr int64_t kPage = 4096;
  int64_t weight_bytes = 0;
  for_each_tensor(model.graph, [&](const StoredTensor& tensor) { weight_bytes += tensor_size(tensor); });

  AtomicFile file(path);
  const std::filesystem::path data_path = std::filesystem::path(path).concat(".data");
  std::optional<AtomicFile> data;
  if (weight_bytes > kMostInlineBytes) data.emplace(data_path);
  const auto place = [&](const StoredTensor& tensor) -> std::optional<ExternalPlace> {
    if (!data || tensor_size(tensor) < kSmallestExternal) return std::nullopt;
    const auto end = static_cast<int64_t>(data->size());
    data->append(std::vector<std::byte>(round_up(end, kPage) - end));
    ExternalPlace where{data_path.filename().string(), data->size()};
    tensor.bytes().for_each_piece([&](std::span<const std::byte> piece) { data->append(piece); });
    return where;
  };
  const std::string bytes = ModelWriter(ModelWriter::Dialect::kStandard, place).write(model);
  file.append(std::as_bytes(std::span(bytes)));
  if (data) data->commit();
  file.commit();
}

std::string write_exact_model(const SourceModel& model, PlaceTensor place) {
  return ModelWriter(ModelWriter::Dialect::kExact, place).write(model);
}

}  // namespace runnel::onnx

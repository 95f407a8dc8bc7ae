// Field numbers are those of onnx.proto.
#include "onnx/writer.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>
#include <unordered_set>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/range.h"
#include "onnx/extensions.h"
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
  entry.add_string(1, key);
  entry.add_string(2, value);
}

void write_shape(Message& message, const std::vector<AxisInfo>& shape) {
  enum : uint8_t { kDim = 1, kValue = 1, kParam = 2 };
  for (const AxisInfo& axis : shape) {
    add_small_message(message, kDim, [&](Message& dim) {
      if (axis.size) return dim.add_int64(kValue, *axis.size);
      if (!axis.name.empty()) dim.add_string(kParam, axis.name);
    });
  }
}

void write_type(Message& message, const TensorInfo& info) {
  constexpr std::array<uint32_t, 4> kFieldOfKind = {1, 4, 5, 9};  // Tensor, sequence, map and optional.
  enum : uint8_t { kElementType = 1, kShape = 2 };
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
    enum : uint8_t { kIrVersion = 1, kProducer = 2, kGraph = 7, kOpset = 8, kMetadata = 14 };
    const Opsets opsets = is_exact_ ? model.opsets : opsets_of_all_domains(model);
    Message message(bytes_);
    message.add_int64(kIrVersion, std::max(model.ir_version, is_exact_ ? 0 : least_ir_version(opsets.at(""))));
    message.add_string(kProducer, model.producer);
    write_graph({message, kGraph}, model.graph);
    for (const auto& [domain, version] : opsets) {
      Message opset(message, kOpset);
      opset.add_string(1, domain);
      opset.add_int64(2, version);
    }
    for (const auto& [key, value] : model.metadata) add_entry(message, kMetadata, key, value);
    for (const TensorPtr& variable : model.variables) {
      if (is_exact_) write_tensor({message, extension::kVariable}, "", *variable);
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
    enum : uint8_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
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
    enum : uint8_t { kName = 1, kType = 2 };
    message.add_string(kName, info.name);
    if (info.kind != TensorInfo::Kind::kTensor || info.dtype != DType::kUndefined || info.shape) {
      add_small_message(message, kType, [&](Message& type) { write_type(type, info); });
    }
    if (!is_exact_) return;
    const auto& [scales, zero_points, axis] = info.quantization;
    if (!info.alias.empty()) message.add_string(extension::kAlias, info.alias);
    message.add_packed_float(extension::kScales, scales.begin(), scales.end());
    message.add_packed_int64(extension::kZeroPoints, zero_points.begin(), zero_points.end());
    if (axis != 0) message.add_int64(extension::kAxis, axis);
  }

  void write_node(Message message, const SourceNode& node, const std::string& name) {
    enum : uint8_t { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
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
    if (is_exact_) message.add_int64(extension::kPosition, node.position);
  }

  void write_attribute(Message message, const std::string& name, const Attribute& attribute) {
    enum : uint8_t { kName = 1, kType = 20 };
    message.add_string(kName, name);
    const int type = std::visit([&](const auto& value) { return write_value(message, value); }, attribute.value);
    message.add_int32(kType, type);
  }

  // Each of these writes an attribute's value, and gives its type.
  enum ValueField : uint8_t { kF = 2, kI, kS, kT, kG, kFloats, kInts, kStrings, kTp = 14 };
  enum ValueType : uint8_t {
    kNone,
    kFloat,
    kInt,
    kString,
    kTensor,
    kSubgraph,
    kFloatList,
    kIntList,
    kStringList,
    kTypeProto = 13
  };

  static ValueType write_value(Message& /*message*/, std::monostate /*nothing*/) { return kNone; }

  static ValueType write_value(Message& message, int64_t value) {
    message.add_int64(kI, value);
    return kInt;
  }

  ValueType write_value(Message& message, double value) const {
    is_exact_ ? message.add_double(extension::kDouble, value) : message.add_float(kF, static_cast<float>(value));
    return kFloat;
  }

  static ValueType write_value(Message& message, const std::string& value) {
    message.add_string(kS, value);
    return kString;
  }

  ValueType write_value(Message& message, const TensorPtr& tensor) {
    write_tensor({message, kT}, "", *tensor);
    return kTensor;
  }

  ValueType write_value(Message& message, const GraphPtr& graph) {
    write_graph({message, kG}, *graph);
    return kSubgraph;
  }

  static ValueType write_value(Message& message, const TensorInfo& info) {
    add_small_message(message, kTp, [&](Message& type) { write_type(type, info); });
    return kTypeProto;
  }

  static ValueType write_value(Message& message, const std::vector<int64_t>& values) {
    message.add_packed_int64(kInts, values.begin(), values.end());
    return kIntList;
  }

  ValueType write_value(Message& message, const std::vector<double>& values) const {
    if (is_exact_) {
      message.add_packed_double(extension::kDoubles, values.begin(), values.end());
    } else {
      const std::vector<float> floats(values.begin(), values.end());
      message.add_packed_float(kFloats, floats.begin(), floats.end());
    }
    return kFloatList;
  }

  static ValueType write_value(Message& message, const std::vector<std::string>& values) {
    for (const std::string& value : values) message.add_string(kStrings, value);
    return kStringList;
  }

  void write_tensor(Message message, const std::string& name, const StoredTensor& tensor) {
    enum : uint8_t {
      kDims = 1,
      kDataType = 2,
      kStringData = 6,
      kName = 8,
      kRawData = 9,
      kExternalData = 13,
      kDataLocation
    };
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
      message.add_bytes(kRawData, raw.text().data(), raw.size());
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

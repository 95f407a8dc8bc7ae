#include "onnx/reader.h"

#include <bit>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "onnx/fields.h"
#include "onnx/functions.h"
#include "onnx/gradients.h"
#include "onnx/protobuf.h"
#include "onnx/tensor_reader.h"

namespace runnel::onnx {
namespace {

int deeper(int depth) {
  if (depth == kMostNesting) fail(ErrorCode::kUnsupported, "graphs or types are nested over {} deep", kMostNesting);
  return depth + 1;
}

AxisInfo read_axis(const Bytes& message) {
  using enum TensorTypeProto::Field;
  AxisInfo axis;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kDimValue && field.integer() >= 0) axis.size = field.integer();  // Some exporters write -1.
    if (field.number == kDimParam) axis.name = field.text();
  });
  return axis;
}

void read_tensor_type(const Bytes& message, TensorInfo& info) {
  using enum TensorTypeProto::Field;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kElementType && field.integer() != 0) info.dtype = checked_dtype(field.integer());
    if (field.number != kShape) return;
    std::vector<AxisInfo>& shape = info.shape.emplace();
    for_each_field(field.bytes(), [&](const Field& axis) {
      if (axis.number == kDim) shape.push_back(read_axis(axis.bytes()));
    });
  });
}

TensorInfo read_type(const Bytes& message, int depth) {
  using enum TypeProto::Field;
  TensorInfo info;
  const auto read_container = [&](TensorInfo::Kind kind, const Bytes& container) {
    info.kind = kind;
    const uint32_t element_field = kind == TensorInfo::Kind::kMap ? 2 : 1;  // A map's first field is its key type.
    for_each_field(container, [&](const Field& field) {
      if (field.number < element_field) info.dtype = checked_dtype(field.integer());
      if (field.number != element_field) return;
      info.element = std::make_shared<TensorInfo>(read_type(field.bytes(), deeper(depth)));
    });
  };
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case kTensor: return read_tensor_type(field.bytes(), info);
      case kSequence: return read_container(TensorInfo::Kind::kSequence, field.bytes());
      case kMap: return read_container(TensorInfo::Kind::kMap, field.bytes());
      case kOptional: return read_container(TensorInfo::Kind::kOptional, field.bytes());
      default: return;
    }
  });
  return info;
}

void check_quantization(const TensorInfo& info) {
  const auto& [scales, zero_points, axis] = info.quantization;
  const bool has_axis = info.shape && axis >= 0 && axis < std::ssize(*info.shape);
  if (scales.size() == zero_points.size() && (scales.size() <= 1 || has_axis)) return;
  fail(ErrorCode::kParse, "the quantization of \"{}\" does not suit it", info.name);
}

TensorInfo read_value_info(const Bytes& message) {
  using enum ValueInfoProto::Field;
  TensorInfo info;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kType) info = read_type(field.bytes(), 0);
  });
  std::vector<double> scales;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case kName: info.name = field.text(); break;
      case kAlias: info.alias = field.text(); break;
      case kScales: field.append_reals_to<float>(scales); break;
      case kZeroPoints: field.append_to(info.quantization.zero_point); break;
      case kAxis: info.quantization.axis = static_cast<int>(field.integer()); break;
      default: break;
    }
  });
  info.quantization.scale.assign(scales.begin(), scales.end());
  check_quantization(info);
  return info;
}

template <class T>
T& holding(Attribute& attribute) {
  return std::holds_alternative<T>(attribute.value) ? std::get<T>(attribute.value) : attribute.value.emplace<T>();
}

/// A writer may leave out a value that is zero or empty, and then only the type says what it is.
void default_to_type(Attribute& attribute, int64_t type) {
  using enum AttributeType;
  switch (std::in_range<uint8_t>(type) ? static_cast<AttributeType>(type) : kUndefined) {
    case kFloat: holding<double>(attribute); break;
    case kInt: holding<int64_t>(attribute); break;
    case kString: holding<std::string>(attribute); break;
    case kFloats: holding<std::vector<double>>(attribute); break;
    case kInts: holding<std::vector<int64_t>>(attribute); break;
    case kStrings: holding<std::vector<std::string>>(attribute); break;
    default: break;
  }
}

std::pair<std::string, int64_t> read_opset(const Bytes& message) {
  using enum OperatorSetIdProto::Field;
  std::string domain;
  int64_t version = 1;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kDomain) domain = canonical_domain(field.text());
    if (field.number == kVersion) version = field.integer();
  });
  return {domain, version};
}

class GraphReader {
 public:
  explicit GraphReader(ExternalData& external) : external_(external) {}

  SourceGraph read_graph(const Bytes& message, int depth) {
    using enum GraphProto::Field;
    SourceGraph graph;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kNode: return graph.nodes.push_back(read_node(field.bytes(), static_cast<int>(graph.nodes.size()), depth));
        case kInput: return graph.inputs.push_back(read_value_info(field.bytes()));
        case kOutput: return graph.outputs.push_back(read_value_info(field.bytes()));
        case kInitializer:
        case kSparseInitializer: {
          auto [name, tensor] =
              (field.number == kInitializer ? read_tensor : read_sparse_tensor)(field.bytes(), external_);
          graph.initializers[name] = std::move(tensor);
          return;
        }
        default: return;
      }
    });
    std::erase_if(graph.inputs, [&](const TensorInfo& input) { return graph.initializers.contains(input.name); });
    return graph;
  }

  /// Adds the domains that only the function imports to `opsets`.
  Function read_function(const Bytes& message, Opsets& opsets) {
    using enum FunctionProto::Field;
    Function function;
    SourceGraph& body = function.body;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kName: function.name = field.text(); break;
        case kDomain: function.domain = canonical_domain(field.text()); break;
        case kOverload: function.overload = field.text(); break;
        case kInput: body.inputs.push_back({.name = field.text()}); break;
        case kOutput: body.outputs.push_back({.name = field.text()}); break;
        case kNode: body.nodes.push_back(read_node(field.bytes(), static_cast<int>(body.nodes.size()), 0)); break;
        case kDefault: function.defaults.push_back(read_attribute(field.bytes(), 0)); break;
        case kOpset: opsets.insert(read_opset(field.bytes())); break;
        default: break;
      }
    });
    return function;
  }

 private:
  NodePtr read_node(const Bytes& message, int position, int depth) {
    using enum NodeProto::Field;
    auto node = std::make_shared<SourceNode>(SourceNode{.position = position});
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kInput: node->inputs.push_back(field.text()); break;
        case kOutput: node->outputs.push_back(field.text()); break;
        case kName: node->name = field.text(); break;
        case kOpType: node->op_type = field.text(); break;
        case kAttribute: node->attributes.push_back(read_attribute(field.bytes(), depth)); break;
        case kOverload: node->overload = field.text(); break;
        case kPosition: node->position = static_cast<int>(field.integer()); break;
        case kDomain: node->domain = canonical_domain(field.text()); break;
        default: break;
      }
    });
    return node;
  }

  Attribute read_attribute(const Bytes& message, int depth) {
    using enum AttributeProto::Field;
    Attribute attribute;
    int64_t type = 0;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kName: attribute.name = field.text(); break;
        case kType: type = field.integer(); break;
        case kF: attribute.value = double{field.real()}; break;
        case kI: attribute.value = field.integer(); break;
        case kS: attribute.value = field.text(); break;
        case kT: attribute.value = read_tensor(field.bytes(), external_).tensor; break;
        case kSparseTensor: attribute.value = read_sparse_tensor(field.bytes(), external_).tensor; break;
        case kReference: attribute.reference = field.text(); break;
        case kG: attribute.value = std::make_shared<SourceGraph>(read_graph(field.bytes(), deeper(depth))); break;
        case kTypeProto: attribute.value = read_type(field.bytes(), depth); break;
        case kFloats: field.append_reals_to<float>(holding<std::vector<double>>(attribute)); break;
        case kInts: field.append_to(holding<std::vector<int64_t>>(attribute)); break;
        case kStrings: holding<std::vector<std::string>>(attribute).push_back(field.text()); break;
        case kDouble: attribute.value = std::bit_cast<double>(field.fixed64()); break;
        case kDoubles: field.append_reals_to<double>(holding<std::vector<double>>(attribute)); break;
        default: break;
      }
    });
    if (std::holds_alternative<std::monostate>(attribute.value)) default_to_type(attribute, type);
    return attribute;
  }

  ExternalData& external_;
};

}  // namespace

SourceModel read_model(const Bytes& bytes, ExternalData external) {
  using enum ModelProto::Field;
  SourceModel model;
  bool has_graph = false;
  std::vector<Bytes> stored_functions;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kIrVersion: model.ir_version = field.integer(); break;
      case kProducer: model.producer.insert(0, field.text()); break;
      case kProducerVersion: model.producer += field.text().empty() ? "" : " " + field.text(); break;
      case kFunction: stored_functions.push_back(field.bytes()); break;
      case kOpset: {
        const auto [domain, version] = read_opset(field.bytes());
        model.opsets[domain] = std::max(model.opsets[domain], version);
        break;
      }
      case kMetadata: model.metadata.insert(read_entry(field.bytes())); break;
      case kVariable: model.variables.push_back(read_tensor(field.bytes(), external).tensor); break;
      case kGraph:
        model.graph = GraphReader(external).read_graph(field.bytes(), 0);
        has_graph = true;
        break;
      default: break;
    }
  });
  if (!has_graph) fail(ErrorCode::kParse, "it holds no graph");
  if (model.variables.size() > std::min(model.graph.inputs.size(), model.graph.outputs.size())) {
    fail(ErrorCode::kParse, "it has more variables than inputs or outputs");
  }
  // Opsets came with IR version 3, and are stored after the graph.
  if (model.opsets.empty() && model.ir_version >= 3) {
    fail(ErrorCode::kParse, "it names no opset; it may have been cut short");
  }
  std::vector<Function> functions;
  for (const Bytes& stored : stored_functions) {
    functions.push_back(GraphReader(external).read_function(stored, model.opsets));
  }
  if (!functions.empty()) model.graph = inline_functions(model.graph, functions);
  attach_gradient_bodies(model.graph);
  return model;
}

}  // namespace runnel::onnx

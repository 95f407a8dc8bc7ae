#include "onnx/header.h"

#include <array>
#include <vector>

#include "base/error.h"
#include "onnx/fields.h"
#include "onnx/protobuf.h"
#include "onnx/tensor_reader.h"

namespace runnel::onnx {
namespace {

enum class Message : uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor, kExternalEntry };

/// A field through which a model leads to external data.
struct Link {
  Message from;
  uint32_t field;
  Message to;
};

constexpr auto kLinks = std::to_array<Link>({
    {Message::kModel, ModelProto::kGraph, Message::kGraph},
    {Message::kModel, ModelProto::kFunction, Message::kFunction},
    {Message::kFunction, FunctionProto::kNode, Message::kNode},
    {Message::kFunction, FunctionProto::kDefault, Message::kAttribute},
    {Message::kGraph, GraphProto::kNode, Message::kNode},
    {Message::kGraph, GraphProto::kInitializer, Message::kTensor},
    {Message::kGraph, GraphProto::kSparseInitializer, Message::kSparseTensor},
    {Message::kNode, NodeProto::kAttribute, Message::kAttribute},
    {Message::kAttribute, AttributeProto::kT, Message::kTensor},
    {Message::kAttribute, AttributeProto::kG, Message::kGraph},
    {Message::kAttribute, AttributeProto::kSparseTensor, Message::kSparseTensor},
    {Message::kSparseTensor, SparseTensorProto::kValues, Message::kTensor},
    {Message::kSparseTensor, SparseTensorProto::kIndices, Message::kTensor},
    {Message::kTensor, TensorProto::kExternalData, Message::kExternalEntry},
});

std::string text_field(const Bytes& message, uint32_t number) {
  std::string text;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number) text = field.text();
  });
  return text;
}

std::set<std::string> find_external_files(const Bytes& model) {
  std::set<std::string> files;
  for (std::vector<std::pair<Message, Bytes>> todo = {{Message::kModel, model}}; !todo.empty();) {
    const Message kind = todo.back().first;
    const Bytes message = todo.back().second;
    todo.pop_back();
    if (kind == Message::kExternalEntry) {
      if (const auto [key, value] = read_entry(message); key == "location") files.insert(value);
    }
    for_each_field(message, [&](const Field& field) {
      for (const Link& link : kLinks) {
        if (link.from == kind && link.field == field.number) todo.emplace_back(link.to, field.bytes());
      }
    });
  }
  return files;
}

}  // namespace

Header read_header(const Bytes& bytes) try {
  using enum ModelProto::Field;
  Header header;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kProducer: header.producer_name = field.text(); break;
      case kDomain: header.domain = field.text(); break;
      case kModelVersion: header.version = field.integer(); break;
      case kDescription: header.description = field.text(); break;
      case kGraph:
        header.graph_name = text_field(field.bytes(), GraphProto::kName);
        header.graph_description = text_field(field.bytes(), GraphProto::kDescription);
        break;
      default: break;
    }
  });
  header.external_files = find_external_files(bytes);
  return header;
} catch (const Error&) {
  return {};
}

}  // namespace runnel::onnx

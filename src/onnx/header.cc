#include "onnx/header.h"

#include <array>
#include <vector>

#include "base/error.h"
#include "onnx/protobuf.h"

namespace runnel::onnx {
namespace {

enum class Message : uint8_t { kGraph, kNode, kAttribute, kTensor, kExternalEntry };

/// A field through which a graph leads to external data.
struct Link {
  Message from;
  uint32_t field;
  Message to;
};

constexpr auto kLinks = std::to_array<Link>({
    {Message::kGraph, 1, Message::kNode},
    {Message::kGraph, 5, Message::kTensor},
    {Message::kNode, 5, Message::kAttribute},
    {Message::kAttribute, 5, Message::kTensor},
    {Message::kAttribute, 6, Message::kGraph},
    {Message::kTensor, 13, Message::kExternalEntry},
});

std::string text_field(const Bytes& message, uint32_t number) {
  std::string text;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number) text = field.text();
  });
  return text;
}

std::set<std::string> find_external_files(const Bytes& graph) {
  enum : uint8_t { kKey = 1, kValue };
  std::set<std::string> files;
  for (std::vector<std::pair<Message, Bytes>> todo = {{Message::kGraph, graph}}; !todo.empty();) {
    const Message kind = todo.back().first;
    const Bytes message = todo.back().second;
    todo.pop_back();
    if (kind == Message::kExternalEntry && text_field(message, kKey) == "location") {
      files.insert(text_field(message, kValue));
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
  enum : uint8_t { kProducer = 2, kDomain = 4, kVersion, kDescription, kGraph };
  enum : uint8_t { kGraphName = 2, kGraphDescription = 10 };
  Header header;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kProducer: header.producer_name = field.text(); break;
      case kDomain: header.domain = field.text(); break;
      case kVersion: header.version = field.integer(); break;
      case kDescription: header.description = field.text(); break;
      case kGraph:
        header.graph_name = text_field(field.bytes(), kGraphName);
        header.graph_description = text_field(field.bytes(), kGraphDescription);
        header.external_files = find_external_files(field.bytes());
        break;
      default: break;
    }
  });
  return header;
} catch (const Error&) {
  return {};
}

}  // namespace runnel::onnx

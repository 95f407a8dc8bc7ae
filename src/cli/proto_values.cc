#include "cli/proto_values.h"

#include <array>
#include <bit>
#include <protozero/varint.hpp>
#include <utility>

#include "base/elements.h"
#include "base/strided.h"
#include "cli/files.h"
#include "onnx/protobuf.h"
#include "onnx/tensor_reader.h"

namespace runnel::cli {
namespace {

using onnx::Field;
using onnx::for_each_field;
using Kind = TensorInfo::Kind;

constexpr int kDeepestNesting = 16;

Tensor vector_of(const std::vector<std::string>& strings) { return Tensor::of(strings, {std::ssize(strings)}); }

/// One vector from tensors of one element each.
Tensor stacked(const std::vector<Value>& items, DType dtype) {
  Tensor vector = Tensor::empty(dtype, {std::ssize(items)});
  for (int64_t i = 0; i < vector.size(); ++i) {
    const Tensor& item = items[i].tensor();
    require(item.dtype() == dtype && item.size() == 1, "a map of {} cannot hold {}", dtype, item);
    copy_elements(item, vector.strided(item.shape(), {}, i));
  }
  return vector;
}

class MessageReader {
 public:
  explicit MessageReader(const std::filesystem::path& path) : external_(path) {}

  NamedValue read(const Bytes& message, Kind kind, int depth = 0) {
    require(depth < kDeepestNesting, "its values are nested too deeply");
    if (kind == Kind::kTensor) {
      const onnx::NamedTensor stored = onnx::read_tensor(message, external_);
      return {stored.name, stored.tensor->tensor().clone()};
    }
    return kind == Kind::kMap ? read_map(message, depth) : read_container(message, kind, depth);
  }

 private:
  /// Sequences and optionals number their fields alike.
  NamedValue read_container(const Bytes& message, Kind kind, int depth) {
    enum : uint8_t { kName = 1, kTensor = 3, kSparse = 4, kSequence = 5, kMap = 6, kOptional = 7 };
    std::string name;
    std::vector<Value> items;
    for_each_field(message, [&](const Field& field) {
      const auto add = [&](Kind item) { items.push_back(read(field.bytes(), item, depth + 1).value); };
      switch (field.number) {
        case kName: name = field.text(); break;
        case kTensor: add(Kind::kTensor); break;
        case kSparse: fail(ErrorCode::kUnsupported, "it holds a sparse tensor");
        case kSequence: add(Kind::kSequence); break;
        case kMap: add(Kind::kMap); break;
        case kOptional: add(Kind::kOptional); break;
        default: break;
      }
    });
    if (kind == Kind::kSequence) return {name, Value(std::move(items))};
    return {name, items.empty() ? Value() : items.back()};
  }

  NamedValue read_map(const Bytes& message, int depth) {
    enum : uint8_t { kName = 1, kKeyType = 2, kIntegerKeys = 3, kStringKeys = 4, kValues = 5 };
    std::string name;
    DType key_type = DType::kInt64;
    std::vector<int64_t> integers;
    std::vector<std::string> strings;
    std::vector<Value> items;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kName: name = field.text(); break;
        case kKeyType: key_type = onnx::checked_dtype(field.integer()); break;
        case kIntegerKeys: field.append_to(integers); break;
        case kStringKeys: strings.push_back(field.text()); break;
        case kValues: items = read(field.bytes(), Kind::kSequence, depth + 1).value.sequence(); break;
        default: break;
      }
    });
    require(key_type == DType::kString || is_integer(key_type), "a map's keys cannot be {}", key_type);
    const Tensor keys =
        key_type == DType::kString ? vector_of(strings) : tensor_of(key_type, {std::ssize(integers)}, integers);
    return {name, Value(Map{keys, stacked(items, items.empty() ? DType::kFloat32 : items[0].dtype())})};
  }

  onnx::ExternalData external_;
};

/// One side of an entry in a protobuf map. A zero or an empty string may be left out.
Tensor read_entry_part(const Bytes& entry, uint32_t number, DType dtype) {
  Tensor part = Tensor::zeros(dtype, {});
  for_each_field(entry, [&](const Field& field) {
    if (field.number != number) return;
    switch (dtype) {
      case DType::kString: part = Tensor::scalar(field.text()); break;
      case DType::kInt64: part = Tensor::scalar(field.integer()); break;
      case DType::kFloat32: part = Tensor::scalar(field.real()); break;
      default: part = Tensor::scalar(std::bit_cast<double>(field.bits));
    }
  });
  return part;
}

/// A message whose only field is a protobuf map.
Value read_wrapped_map(const Bytes& message, DType key_type, DType value_type) {
  std::vector<Value> keys;
  std::vector<Value> values;
  for_each_field(message, [&](const Field& entry) {
    keys.emplace_back(read_entry_part(entry.bytes(), 1, key_type));
    values.emplace_back(read_entry_part(entry.bytes(), 2, value_type));
  });
  return Value(Map{stacked(keys, key_type), stacked(values, value_type)});
}

Value read_wrapped_maps(const Bytes& message, DType key_type) {
  std::vector<Value> maps;
  for_each_field(message,
                 [&](const Field& map) { maps.push_back(read_wrapped_map(map.bytes(), key_type, DType::kFloat32)); });
  return Value(std::move(maps));
}

NamedValue read_traditional_data(const Bytes& message, MessageReader& reader) {
  // Fields 1 to 4 are maps from strings to each of these, and 5 to 8 maps from integers.
  constexpr std::array kValueTypes = {DType::kString, DType::kInt64, DType::kFloat32, DType::kFloat64};
  enum : uint8_t {
    kLastStringMap = 4,
    kLastMap = 8,
    kStringMaps = 13,
    kIntegerMaps = 14,
    kName = 15,
    kTensor = 16,
    kNote = 17
  };
  NamedValue item;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case kStringMaps: item.value = read_wrapped_maps(field.bytes(), DType::kString); break;
      case kIntegerMaps: item.value = read_wrapped_maps(field.bytes(), DType::kInt64); break;
      case kName: item.name = field.text(); break;
      case kTensor: item.value = reader.read(field.bytes(), Kind::kTensor).value; break;
      case kNote: break;
      default:
        require(field.number <= kLastMap, "field {} holds a kind of value that no model takes", field.number);
        item.value = read_wrapped_map(field.bytes(), field.number <= kLastStringMap ? DType::kString : DType::kInt64,
                                      kValueTypes.at((field.number - 1) % kValueTypes.size()));
    }
  });
  return item;
}

/// Takes a message, and the length before it, off the front of `rest`.
std::string_view take_delimited(std::string_view& rest) {
  const char* start = rest.data();
  const char* end = start + rest.size();
  uint64_t size = 0;
  try {
    size = protozero::decode_varint(&start, end);
  } catch (const protozero::exception&) {
    fail(ErrorCode::kParse, "it is not a stream of protobuf messages");
  }
  require(std::cmp_less_equal(size, end - start), "it was cut short");
  rest = {start + size, end};
  return {start, size};
}

}  // namespace

NamedValue read_proto_value(const std::filesystem::path& path, Kind kind) {
  return parse_file(path, [&](const Bytes& file) { return MessageReader(path).read(file, kind); });
}

std::vector<NamedValue> read_proto_stream(const std::filesystem::path& path) {
  return parse_file(path, [&](const Bytes& file) {
    MessageReader reader(path);
    std::vector<NamedValue> items;
    for (std::string_view rest = file.text(); !rest.empty();) {
      const std::string_view message = take_delimited(rest);
      items.push_back(read_traditional_data(file.part(std::as_bytes(std::span(message))), reader));
    }
    return items;
  });
}

}  // namespace runnel::cli

#include "tvm/serialized.h"

#include <cstring>

#include "base/error.h"
#include "tvm/abi.h"

namespace runnel::tvm {
namespace {

constexpr uint64_t kFileMark = 0xF7E58D4F05049CB7;
constexpr uint64_t kTensorMark = 0xDD5E40F096B4A13F;

/// Nothing is aligned. A string or a list starts with its length, in 64 bits.
class Reader {
 public:
  explicit Reader(Bytes bytes) : rest_(std::move(bytes)) {}

  Bytes take(uint64_t size) {
    require(size <= rest_.size(), "it ends too soon, as a file that was cut short does");
    Bytes taken = rest_.part(0, size);
    rest_ = rest_.part(size, rest_.size() - size);
    return taken;
  }

  template <class T = uint64_t>
  T read() {
    T value{};
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  std::string text() { return std::string(take(read()).text()); }

  /// The item's type is that of `read_item`.
  template <class Item>
  std::vector<Item> list(Item (Reader::*read_item)()) {
    std::vector<Item> items;
    for (uint64_t left = read(); left > 0; --left) items.push_back((this->*read_item)());
    return items;
  }

  std::vector<std::string> names() { return list(&Reader::text); }

  StoredTensor tensor() {
    require(read() == kTensorMark, "a tensor does not start as one");
    take(sizeof(uint64_t) + sizeof(DLDevice));  // Reserved, and always the CPU.
    const auto rank = read<uint32_t>();
    const DType dtype = dtype_of(read<DLDataType>());
    Shape shape;
    for (uint32_t axis = 0; axis < rank; ++axis) shape.push_back(read<int64_t>());
    return {dtype, shape, take(read())};
  }

 private:
  Bytes rest_;
};

/// False for a kind whose length only its own runtime knows.
bool skip_module(const std::string& kind, Reader& reader) {
  if (kind == "_import_tree") {
    reader.list(&Reader::read<uint64_t>);
    reader.list(&Reader::read<uint64_t>);
  } else if (kind == "GraphExecutorFactory" || kind == "GraphRuntimeFactory") {
    reader.text();  // The graph, and then its parameters and its name.
    uint64_t count = reader.read();
    for (reader.names(); count > 0; --count) reader.tensor();
    reader.text();
  } else if (kind == "const_loader" || kind == "metadata") {
    reader.names();
    reader.list(&Reader::tensor);
    reader.names();
    reader.list(&Reader::names);
  } else {
    return kind == "_lib";
  }
  return true;
}

template <class Body>
auto parsing(std::string_view what, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kParse : error.code();
    fail(code, "cannot read {}: {}", what, error.what());
  }
}

}  // namespace

std::vector<Parameter> read_parameters(const Bytes& file) {
  return parsing("the .params file", [&] {
    Reader reader(file);
    require(reader.read() == kFileMark, "it is not TVM's; one from MXNet must be compiled or exported first");
    reader.read();  // Reserved.
    const std::vector<std::string> names = reader.names();
    require(reader.read() == names.size(), "its names and its tensors differ in number");
    std::vector<Parameter> parameters;
    for (const std::string& name : names) parameters.push_back({name, reader.tensor()});
    return parameters;
  });
}

std::optional<std::string> first_foreign_module(const void* blob) {
  return parsing("the library's list of modules", [&]() -> std::optional<std::string> {
    const auto* start = static_cast<const std::byte*>(blob);
    const uint64_t size = Reader(Bytes({start, sizeof(size)})).read();
    Reader reader(Bytes({start + sizeof(size), size}));
    for (uint64_t left = reader.read(); left > 0; --left) {
      if (std::string kind = reader.text(); !skip_module(kind, reader)) return kind;
    }
    return std::nullopt;
  });
}

}  // namespace runnel::tvm

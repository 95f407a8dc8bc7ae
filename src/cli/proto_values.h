// Values in protobuf files, as ONNX's model tests store them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runnel/info.hpp"
#include "runnel/value.hpp"

namespace runnel::cli {

struct NamedValue {
  std::string name{};
  Value value{};
};

/// A TensorProto, SequenceProto, MapProto or OptionalProto. The file does not say which, so `kind` does.
NamedValue read_proto_value(const std::filesystem::path& path, TensorInfo::Kind kind);

/// An inputs.pb or outputs.pb: a stream of ONNX Runtime's TraditionalMLData messages.
std::vector<NamedValue> read_proto_stream(const std::filesystem::path& path);

}  // namespace runnel::cli

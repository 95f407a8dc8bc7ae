#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/file.h"

namespace runnel::onnx {

/// The files beside a model that hold its weights. A model is untrusted, so it can name no others.
class ExternalData {
 public:
  /// Without a path, as for a model given as bytes, any external data is an error.
  explicit ExternalData(std::optional<std::filesystem::path> model = std::nullopt) : model_(std::move(model)) {}

  /// For a model within a larger file, which is the only `location` that it may name.
  ExternalData(const std::string& location, const Bytes& file) : files_{{location, file}} {}

  /// `entries` are a tensor's "location", "offset" and "length". Without a length, it takes `default_length` bytes.
  Bytes read(const std::map<std::string, std::string>& entries, uint64_t default_length);

 private:
  std::filesystem::path resolve(const std::filesystem::path& location) const;

  std::optional<std::filesystem::path> model_;
  std::map<std::string, Bytes> files_;
};

}  // namespace runnel::onnx

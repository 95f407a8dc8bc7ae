// From a file or bytes to a source model, whatever the format.
#pragma once

#include <filesystem>
#include <optional>

#include "api/compiled_file.h"

namespace runnel {

struct ModelFile {
  Bytes bytes;
  std::optional<std::filesystem::path> path{};  ///< Absent for a model given as bytes.

  static ModelFile open(const std::filesystem::path& path);

  /// For messages.
  std::string name() const;
};

/// The result points into the file. A model with several signatures needs one named.
EntryPoint read_entry_point(const ModelFile& file, const std::string& signature);

std::vector<std::string> signatures_of(const ModelFile& file);

onnx::SourceModel read_source(const std::filesystem::path& path);

}  // namespace runnel

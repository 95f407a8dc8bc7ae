// Finding a model among the files of a folder, by DLR's rules.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tvm/artifact.h"

namespace runnel {

class ModelFolder {
 public:
  /// A folder stands for the files directly in it, less the hidden ones.
  explicit ModelFolder(const std::vector<std::filesystem::path>& paths);

  /// Whether it has compiled TVM parameters or bytecode.
  bool holds_artifact() const;
  tvm::ArtifactFiles artifact() const;

  /// The one .onnx, .tflite or .runnel file. Where there is none, the error says what is there instead.
  std::filesystem::path model_file() const;

  std::optional<tvm::NeoMetadata> metadata() const;

 private:
  using Endings = std::initializer_list<std::string_view>;

  /// Several are an error.
  std::optional<std::filesystem::path> find(std::string_view role, Endings endings) const;
  std::filesystem::path require_file(std::string_view role, Endings endings) const;
  void refuse_foreign_files() const;

  std::string name_;
  std::vector<std::filesystem::path> files_;
};

/// `kind` is as in "a Treelite library".
[[noreturn]] void refuse_foreign_model(std::string_view kind);

}  // namespace runnel

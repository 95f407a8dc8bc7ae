// An artifact's compiled code.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "tvm/abi.h"

namespace runnel::tvm {

/// Why a library cannot be opened here, as far as its header tells.
std::optional<std::string> fault_of_library(const std::filesystem::path& path);

class Library {
 public:
  /// Runs the library's initialisers, and gives it the host's functions.
  explicit Library(const std::filesystem::path& path);

  /// One that is missing is an error.
  PackedFunction function(const std::string& name) const;

  /// The constant data that was compiled in for that storage id; null if there is none.
  void* linked_parameter(int64_t storage_id) const;

 private:
  void* symbol(const std::string& name) const;
  void bind_undefined_functions() const;

  std::string name_;
  std::shared_ptr<void> handle_;
};

}  // namespace runnel::tvm

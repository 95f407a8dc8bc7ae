// What a `Model` and its sessions share.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/file.h"
#include "base/memory.h"
#include "runnel/model.hpp"
#include "runtime/device.h"
#include "runtime/signature.h"

namespace runnel {

class ConstantCache;

namespace onnx {
struct SourceModel;
}

class LoadedModel {
 public:
  static const LoadedModel& of(const Model& model) { return *model.model_; }

  LoadedModel();
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();

  Signature signature;
  Metadata metadata;
  std::vector<std::string> signatures;
  int threads = 1;
  std::shared_ptr<MemoryBudget> budget;
  std::shared_ptr<const Device> device;
  std::shared_ptr<const Executable> executable;

  // What saving the model takes.
  LoadOptions loaded_with;
  std::shared_ptr<const onnx::SourceModel> source;
  std::function<onnx::SourceModel(const std::string&)> read_signature;  ///< For a file that has several.
  std::shared_ptr<ConstantCache> constants;

  /// An empty part of each file that runs read.
  std::vector<Bytes> files;

  /// Adds to `files` if the bytes are a lasting part of one.
  void watch(const Bytes& bytes);
  /// Throws if any has been rewritten.
  void check_files() const {
    for (const Bytes& file : files) file.check();
  }

  /// Runs on a session that an earlier call left, or a new one.
  Outputs run(std::span<const Input> inputs, const RunOptions& options) const;
  void release_idle_sessions() const;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<SessionState>> idle_;
};

}  // namespace runnel

// What a `Model` and its sessions share.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/memory.h"
#include "runnel/model.hpp"
#include "runtime/device.h"
#include "runtime/signature.h"

namespace runnel {

class LoadedModel {
 public:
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

  /// Runs on a session that an earlier call left, or a new one.
  Outputs run(std::span<const Input> inputs, const RunOptions& options) const;
  void release_idle_sessions() const;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<SessionState>> idle_;
};

}  // namespace runnel

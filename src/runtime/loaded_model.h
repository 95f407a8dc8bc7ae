// What a `Model` and its sessions share.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/memory.h"
#include "runnel/model.hpp"
#include "runtime/device.h"

namespace runnel {

/// What a model takes and gives.
struct Signature {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// Only to say why one of these cannot be fed.
  std::set<std::string, std::less<>> weight_names;

  /// An unknown name is an error that lists the right ones.
  int input_index(std::string_view name) const;
  int output_index(std::string_view name) const;

  /// Checks a value against input `index`, and gives it the dense, aligned form that an execution takes.
  Value conform(int index, const Value& value) const;

  /// Throws with a list of the model's inputs after the message.
  [[noreturn]] void fail_listing_inputs(std::string_view message) const;
};

class LoadedModel {
 public:
  LoadedModel();
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();

  Signature signature;
  Metadata metadata;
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

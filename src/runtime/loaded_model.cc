#include "runtime/loaded_model.h"

#include <algorithm>

#include "base/lock.h"
#include "runtime/session.h"

namespace runnel {

LoadedModel::LoadedModel() = default;

// Outputs that outlive the model keep its budget, but not the spare blocks.
LoadedModel::~LoadedModel() {
  if (budget) release_idle_sessions();
}

void LoadedModel::watch(const Bytes& bytes) {
  if (!bytes.is_mapped() || !bytes.is_lasting()) return;
  if (std::ranges::count(files, bytes.owner(), &Bytes::owner) == 0) files.push_back(bytes.part(0, 0));
}

Outputs LoadedModel::run(std::span<const Input> inputs, const RunOptions& options) const {
  if (!signature.variables.empty()) {
    fail(ErrorCode::kInvalidState,
         "the model keeps state from run to run, so it runs through a session: call session()");
  }
  std::unique_ptr<SessionState> session;
  {
    const Lock lock(mutex_);
    if (!idle_.empty()) {
      session = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  if (!session) session = std::make_unique<SessionState>(*this, nullptr);
  Outputs outputs = session->run(inputs, options);  // A session that fails is dropped, and its memory with it.
  const Lock lock(mutex_);
  idle_.push_back(std::move(session));
  return outputs;
}

void LoadedModel::release_idle_sessions() const {
  const Lock lock(mutex_);
  idle_.clear();
  budget->release_spares();
}

}  // namespace runnel

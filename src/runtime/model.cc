// The public handles on models, sessions and results.
#include "runnel/model.hpp"

#include <algorithm>

#include "runtime/session.h"

namespace runnel {

const std::string& Outputs::name(size_t index) const {
  require(index < size(), "there is no output {} among {}", index, size());
  return (*names_)[index];
}

const Value& Outputs::operator[](size_t index) const& {
  name(index);
  return values_[index];
}

const Value& Outputs::operator[](std::string_view name) const& {
  for (size_t index = 0; index < size(); ++index) {
    if ((*names_)[index] == name) return values_[index];
  }
  fail(ErrorCode::kInvalidArgument, "there is no output named \"{}\" among: {}", name, names_ ? join(*names_) : "");
}

Session::Session(std::shared_ptr<const LoadedModel> model) {
  const LoadedModel& loaded = *model;
  state_ = std::make_unique<SessionState>(loaded, std::move(model));
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

void Session::bind_input(std::string_view name, Value value) { state_->bind_input(name, std::move(value)); }
void Session::bind_output(std::string_view name, Tensor buffer) { state_->bind_output(name, std::move(buffer)); }
Value Session::state(std::string_view name) const { return state_->state(name); }
void Session::reset() { state_->reset(); }
Outputs Session::run(std::span<const Input> inputs, const RunOptions& options) { return state_->run(inputs, options); }

void Session::carry(std::string_view output, std::string_view input, std::optional<Value> initial) {
  state_->carry(output, input, std::move(initial));
}

const std::vector<TensorInfo>& Model::inputs() const { return model_->signature.inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return model_->signature.outputs; }
const Metadata& Model::metadata() const { return model_->metadata; }
const std::vector<std::string>& Model::signatures() const { return model_->signatures; }
const std::vector<TensorInfo>& Model::variables() const { return model_->signature.variables; }
int Model::threads() const { return model_->threads; }
Outputs Model::run(std::span<const Input> inputs, const RunOptions& options) const {
  return model_->run(inputs, options);
}
void Model::release_memory() const { model_->release_idle_sessions(); }

}  // namespace runnel

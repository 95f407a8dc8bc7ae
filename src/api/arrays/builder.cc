#include "runnel/builder.hpp"

#include <algorithm>

#include "api/arrays/plain.h"
#include "api/arrays/recording.h"
#include "api/load.h"
#include "onnx/writer.h"

namespace runnel {
namespace {

/// Whether nothing that is known of `given` contradicts the declaration.
bool may_fit(const TensorInfo& declared, const TensorInfo& given) {
  const auto agree = [](const AxisInfo& a, const AxisInfo& b) { return !a.size || !b.size || a.size == b.size; };
  if (declared.kind != TensorInfo::Kind::kTensor) return true;
  const bool has_type =
      declared.dtype == given.dtype || declared.dtype == DType::kUndefined || given.dtype == DType::kUndefined;
  return has_type && (!declared.shape || !given.shape || std::ranges::equal(*declared.shape, *given.shape, agree));
}

Array as_argument(const TensorInfo& declared, const Operand& operand) {
  require(!std::holds_alternative<std::monostate>(operand.value), "input \"{}\" is missing", declared.name);
  const auto* plain = std::get_if<Plain>(&operand.value);
  Array given =
      plain != nullptr ? to_tensor(*plain, declared.dtype, Integers::kMayRound) : std::get<Array>(operand.value);
  require(may_fit(declared, given.info()), "input \"{}\" takes {}, not {}", declared.name, declared, given.info());
  return given;
}

}  // namespace

Builder::Builder() : recording_(std::make_shared<Recording>()) {}

Array Builder::input(std::string_view name, DType dtype, std::initializer_list<Dimension> shape) {
  return input({.name = std::string(name), .dtype = dtype, .shape = std::vector<AxisInfo>(shape.begin(), shape.end())});
}

Array Builder::input(const TensorInfo& info) { return recording_->add_input(info); }

Array Builder::constant(const Operand& value, DType dtype, std::string_view name) {
  const Array eager = runnel::constant(value, dtype);
  return recording_->add_constant(eager.tensor(), name);
}

std::vector<Array> Builder::add(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes,
                                int count, const GraphAttributes& graphs) {
  return Operation(name, std::move(inputs), attributes, count, graphs).apply(recording_.get());
}

std::vector<Array> Builder::call(const Model& model, const std::vector<Operand>& inputs) {
  if (model.stateful()) fail(ErrorCode::kUnsupported, "a model with variables cannot be called in a builder");
  require(inputs.size() == model.inputs().size(), "the model takes {} inputs, not {}", model.inputs().size(),
          inputs.size());
  std::vector<Array> arguments;
  for (const TensorInfo& declared : model.inputs()) {
    arguments.push_back(as_argument(declared, inputs[arguments.size()]));
  }
  return recording_->add_model(source_of(model), arguments);
}

void Builder::output(std::string_view name, const Array& value) { recording_->add_output(name, value); }

void Builder::set_metadata(std::string key, std::string value) {
  recording_->metadata[std::move(key)] = std::move(value);
}

Builder Builder::subgraph() const {
  Builder inner;
  inner.recording_ = std::make_shared<Recording>(recording_);
  return inner;
}

Model Builder::build(const LoadOptions& options) const { return compile_model(recording_->whole_model(), options); }

void Builder::save(const std::filesystem::path& path) const { onnx::write_model(recording_->whole_model(), path); }

}  // namespace runnel

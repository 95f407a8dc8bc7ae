#include "dlr/stage.h"

#include <algorithm>
#include <cstring>

#include "base/cpu_limits.h"
#include "base/strided.h"
#include "runtime/loaded_model.h"
#include "tvm/program.h"

namespace runnel::dlr {
namespace {

void check_fits(const Port& port, const Tensor& tensor) {
  const auto fits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  const bool has_shape = !port.info.shape || std::ranges::equal(port.declared_shape(), tensor.shape(), fits);
  require(has_shape && tensor.dtype() == port.info.dtype, "\"{}\" takes {}, not {}", port.info.name, port.info, tensor);
}

}  // namespace

Port::Port(const TensorInfo& declared) : info(declared), type(to_string(declared.dtype)) {
  if (info.kind == TensorInfo::Kind::kTensor && is_number_or_bool(info.dtype)) return;
  fail(ErrorCode::kUnsupported, "\"{}\" is {}, but DLR's interface passes only tensors of numbers", info.name, info);
}

bool Port::is_fixed() const {
  return info.shape && std::ranges::all_of(*info.shape, [](const AxisInfo& axis) { return axis.size.has_value(); });
}

Shape Port::declared_shape() const {
  Shape shape;
  for (const AxisInfo& axis : info.shape.value_or(std::vector<AxisInfo>())) shape.push_back(axis.size.value_or(-1));
  return shape;
}

const Tensor& Port::current() const {
  if (!value) fail(ErrorCode::kInvalidState, "the input \"{}\" has not been set", info.name);
  return *value;
}

std::optional<int> index_named(const std::vector<Port>& ports, std::string_view name) {
  for (const auto member : {&TensorInfo::name, &TensorInfo::alias}) {
    const auto found =
        std::ranges::find(ports, name, [&](const Port& port) -> std::string_view { return port.info.*member; });
    if (found != ports.end() && !name.empty()) return found - ports.begin();
  }
  return std::nullopt;
}

Stage::Stage(std::shared_ptr<LoadedModel> model, const std::optional<tvm::NeoMetadata>& metadata,
             tvm::Allocator allocator)
    : model_(std::move(model)), session_(model_), allocator_(std::move(allocator)) {
  for (const TensorInfo& input : model_->signature.inputs) inputs_.emplace_back(input);
  for (const TensorInfo& info : model_->signature.outputs) {
    Port& output = outputs_.emplace_back(info);
    if (!output.is_fixed()) continue;
    output.value = allocate(info.dtype, output.declared_shape());
    std::memset(output.value->data(), 0, output.value->byte_size());
  }
  if (const auto* program = dynamic_cast<const tvm::Program*>(model_->executable.get())) {
    is_tvm_ = true;
    names_outputs_ = metadata.has_value();
    for (const auto& [info, tensor] : program->weights) weights_.emplace_back(info).value = tensor;
  } else if (metadata && metadata->output_names.size() == outputs_.size()) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      TensorInfo& info = outputs_[i].info;
      if (!metadata->output_names[i].empty()) info.alias = std::exchange(info.name, metadata->output_names[i]);
    }
  }
}

Tensor Stage::allocate(DType dtype, const Shape& shape) const {
  const std::shared_ptr<std::byte> memory =
      allocator_(checked_multiply(shape.count(), static_cast<int64_t>(element_size(dtype))));
  return Tensor::wrap(dtype, memory.get(), shape, {}, memory);
}

Port* Stage::find(std::string_view name) {
  for (std::vector<Port>* ports : {&inputs_, &weights_}) {
    if (const std::optional<int> index = index_named(*ports, name)) return &(*ports)[*index];
  }
  return nullptr;
}

Port& Stage::port(std::string_view name) {
  Port* found = find(name);
  if (found == nullptr) {
    fail_listing_inputs(model_->signature.inputs, fmt::format("there is no input named \"{}\"", name));
  }
  return *found;
}

void Stage::copy_into(Port& port, const Tensor& tensor) const {
  const bool has_as_many = port.is_fixed() && tensor.size() == port.declared_shape().count();
  const Tensor source = has_as_many ? tensor.reshaped(port.declared_shape()) : tensor;
  check_fits(port, source);
  if (!port.value || !port.value->owner() || port.value->shape() != source.shape()) {
    port.value = allocate(source.dtype(), source.shape());
  }
  copy_elements(source, *port.value);
}

void Stage::lend_to(Port& port, const Tensor& tensor) const {
  check_fits(port, tensor);
  require(std::ranges::none_of(weights_, [&](const Port& weight) { return &weight == &port; }),
          "\"{}\" is a weight, which can only be copied into", port.info.name);
  require(!is_tvm_ || reinterpret_cast<uintptr_t>(tensor.data()) % tvm::kAlignment == 0,
          "the data for \"{}\" must be aligned to {} bytes", port.info.name, tvm::kAlignment);
  port.value = tensor;
}

void Stage::follow(const Stage& before) {
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].value = before.result(before.outputs_[i]);
}

void Stage::run() {
  std::vector<Input> feed;
  for (const Port& input : inputs_) feed.push_back({{}, input.current()});
  feed.insert(feed.end(), kept_variables_.begin(), kept_variables_.end());
  const Outputs results = session_.run(feed);
  kept_variables_.clear();

  for (size_t i = 0; i < outputs_.size(); ++i) {
    Port& output = outputs_[i];
    const Tensor& result = results[i].tensor();
    // Callers size their buffers by what the model declares.
    if (result.dtype() != output.info.dtype || (output.is_fixed() && result.size() != output.size())) {
      fail(ErrorCode::kInvalidModel, "the output \"{}\" is declared as {}, but is {}", output.info.name, output.info,
           result);
    }
    if (output.is_fixed()) {
      copy_elements(result.reshaped(output.shape()), *output.value);
    } else {
      output.value = result;
    }
  }
  has_results_ = true;
}

const Tensor& Stage::result(const Port& output) const {
  if (!has_results_) fail(ErrorCode::kInvalidState, "the model has no results until a run has succeeded");
  return *output.value;
}

void Stage::set_threads(int threads) {
  require(threads <= kMaxThreads, "there can be at most {} threads, not {}", kMaxThreads, threads);
  if (threads < 1 || threads == model_->threads) return;
  if (kept_variables_.empty()) {
    for (const TensorInfo& variable : model_->signature.variables) {
      kept_variables_.push_back({variable.name, session_.state(variable.name)});
    }
  }
  model_->threads = threads;
  session_ = Session(model_);
}

}  // namespace runnel::dlr

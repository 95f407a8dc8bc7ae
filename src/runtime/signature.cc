#include "runtime/signature.h"

#include <algorithm>

#include "base/growing.h"
#include "graph/context.h"

namespace runnel {
namespace {

std::string listing(std::string_view heading, const std::vector<TensorInfo>& infos) {
  const auto line = [](const TensorInfo& info) { return fmt::format("\n  \"{}\": {}", info.name, info); };
  return fmt::format("\nthe model's {}:{}", heading, infos.empty() ? " none" : join(infos, "", line));
}

bool is_dense_and_aligned(const Tensor& tensor) {
  const size_t alignment = std::min<size_t>(element_size(tensor.dtype()), 8);
  return tensor.is_dense() && (reinterpret_cast<uintptr_t>(tensor.data()) & (alignment - 1)) == 0;
}

std::optional<Value> conform_tensor(const TensorInfo& info, const Tensor& tensor) {
  if (info.dtype != DType::kUndefined && tensor.dtype() != info.dtype) return std::nullopt;
  if (!has_declared_shape(info, tensor.shape())) {
    // The shapes [] and [1] stand for each other.
    const Shape other = tensor.rank() == 0 ? Shape{1} : Shape{};
    if (tensor.size() != 1 || tensor.rank() > 1 || !has_declared_shape(info, other)) return std::nullopt;
    return conform_tensor(info, tensor.strided(other));
  }
  return is_dense_and_aligned(tensor) || growth_axis(tensor) ? tensor : tensor.clone();
}

std::optional<Value> conform_value(const TensorInfo& info, const Value& value);

std::optional<Value> conform_sequence(const TensorInfo& item_info, const std::vector<Value>& given) {
  std::vector<Value> items;
  for (const Value& item : given) {
    const std::optional<Value> conformed = conform_value(item_info, item);
    if (!conformed) return std::nullopt;
    items.push_back(retained(*conformed));
  }
  return Value(std::move(items));
}

std::optional<Value> conform_value(const TensorInfo& info, const Value& value) {
  const TensorInfo anything;
  const TensorInfo& element = info.element ? *info.element : anything;
  switch (info.kind) {
    case TensorInfo::Kind::kTensor: return value.is_tensor() ? conform_tensor(info, value.tensor()) : std::nullopt;
    case TensorInfo::Kind::kOptional: return value.is_none() ? value : conform_value(element, value);
    case TensorInfo::Kind::kSequence:
      return value.kind() == Value::Kind::kSequence ? conform_sequence(element, value.sequence()) : std::nullopt;
    case TensorInfo::Kind::kMap: break;
  }
  const bool fits = value.kind() == Value::Kind::kMap && value.map().keys.dtype() == info.dtype &&
                    value.map().values.dtype() == element.dtype;
  return fits ? std::optional(value.clone()) : std::nullopt;
}

/// A name goes before another's alias.
std::optional<int> index_among(const std::vector<TensorInfo>& infos, std::string_view name) {
  auto found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found == infos.end() && !name.empty()) found = std::ranges::find(infos, name, &TensorInfo::alias);
  return found != infos.end() ? std::optional(static_cast<int>(found - infos.begin())) : std::nullopt;
}

}  // namespace

bool has_declared_shape(const TensorInfo& info, const Shape& shape) {
  const auto fits = [](const AxisInfo& axis, int64_t size) { return !axis.size || *axis.size == size; };
  return !info.shape || std::ranges::equal(*info.shape, shape, fits);
}

void fail_listing_inputs(const std::vector<TensorInfo>& inputs, std::string_view message) {
  fail(ErrorCode::kInvalidArgument, "{}{}", message, listing("inputs", inputs));
}

const TensorInfo& Signature::input(int index) const {
  return index < std::ssize(inputs) ? inputs[index] : variables[index - inputs.size()];
}

const TensorInfo& Signature::output(int index) const {
  return index < std::ssize(outputs) ? outputs[index] : variables[index - outputs.size()];
}

int Signature::input_index(std::string_view name) const {
  if (const std::optional<int> found = index_among(inputs, name)) return *found;
  if (const std::optional<int> found = index_among(variables, name)) return static_cast<int>(inputs.size()) + *found;
  if (weight_names.contains(name)) {
    fail_listing_inputs(inputs, fmt::format("\"{}\" is a weight, which cannot be fed", name));
  }
  fail_listing_inputs(inputs, fmt::format("there is no input named \"{}\"", name));
}

int Signature::output_index(std::string_view name) const {
  if (const std::optional<int> found = index_among(outputs, name)) return *found;
  fail(ErrorCode::kInvalidArgument, "there is no output named \"{}\"{}", name, listing("outputs", outputs));
}

bool Signature::takes_as_it_is(int index, const Value& value) const {
  const TensorInfo& info = input(index);
  return info.kind == TensorInfo::Kind::kTensor && value.is_tensor() && value.dtype() == info.dtype &&
         has_declared_shape(info, value.shape()) && is_dense_and_aligned(value.tensor());
}

Value Signature::conform(int index, const Value& value) const {
  const TensorInfo& info = input(index);
  if (std::optional<Value> conformed = conform_value(info, value)) return *std::move(conformed);
  const bool has_wrong_type = value.is_tensor() && value.dtype() != info.dtype;
  const bool has_wrong_shape = value.is_tensor() && info.kind == TensorInfo::Kind::kTensor && !has_wrong_type;
  fail_listing_inputs(inputs, fmt::format("input \"{}\" has the wrong {}: expected {}, got {}", info.name,
                                          has_wrong_shape ? "shape" : "type", info, value));
}

}  // namespace runnel

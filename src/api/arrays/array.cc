// What an array is, and the ways to make one.
#include "api/arrays/plain.h"
#include "api/arrays/recording.h"
#include "base/dtype.h"
#include "onnx/lower.h"

namespace runnel {
namespace {

Array named(Value value, std::string name) {
  return Array(std::make_shared<Array::State>(Array::State{std::move(value), std::move(name)}));
}

}  // namespace

Array::Array(Tensor tensor) : Array(Value(std::move(tensor))) {}

Array::Array(Value value) : state_(std::make_shared<State>(State{std::move(value)})) {
  require(!state_->value.is_tensor() || state_->value.dtype() != DType::kUndefined, "the tensor has no element type");
}

bool Array::is_recorded() const { return state_->recording != nullptr; }
const std::string& Array::name() const { return state_->name; }

const Value& Array::value() const {
  require(!is_recorded(), "\"{}\" belongs to a builder, and has no value until the model runs", name());
  return state_->value;
}

DType Array::dtype() const { return state_->value.is_tensor() ? state_->value.dtype() : info().dtype; }

TensorInfo Array::info() const {
  if (is_recorded()) return state_->recording->describe(name());
  TensorInfo described = describe(Type::of(value()), {});
  described.name = name();
  return described;
}

int Array::rank() const {
  if (!is_recorded()) return tensor().rank();
  const TensorInfo known = info();
  require(known.shape.has_value(), "the rank of \"{}\" is not known until the model runs", name());
  return static_cast<int>(known.shape->size());
}

Shape Array::shape() const {
  if (!is_recorded()) return tensor().shape();
  const TensorInfo known = info();
  const Type type = onnx::declared_type(known);
  require(type.is_concrete(), "the shape of \"{}\", {}, is not known until the model runs", name(), known);
  return shape_of(type.shape);
}

Array Array::reshaped_to_scalar() const {
  require(tensor().size() == 1, "only a tensor of one element is a number, not {}", tensor());
  return tensor().reshaped({});
}

Array constant(const Operand& value, DType dtype, std::string name) {
  if (const auto* plain = std::get_if<Plain>(&value.value)) {
    return named(to_tensor(*plain, dtype, Integers::kMayRound), std::move(name));
  }
  const auto* array = std::get_if<Array>(&value.value);
  require(array != nullptr, "a constant needs a value");
  const Array eager = array->value();
  return named(dtype == DType::kUndefined ? eager : eager.astype(dtype), std::move(name));
}

Array zeros(const Shape& shape, DType dtype, std::string name) {
  return named(Tensor::zeros(dtype, shape), std::move(name));
}

Array ones(const Shape& shape, DType dtype, std::string name) { return full(shape, 1, dtype, std::move(name)); }

Array full(const Shape& shape, const Plain& value, DType dtype, std::string name) {
  const Array element = constant(value, dtype);
  require(element.rank() == 0, "full() takes one number or string, not a list");
  shape.count();
  return named(op("Expand", {element, shape}), std::move(name));
}

Array arange(const Shape& shape, DType dtype, std::string name) {
  return named(arange(0, shape.count(), 1, dtype).reshape(shape), std::move(name));
}

Array arange(const Plain& start, const Plain& stop, const Plain& step, DType dtype, std::string name) {
  const DType natural = natural_type({start, stop, step});
  const auto wide = [&](const Plain& bound) {
    return constant(bound, is_float(natural) ? DType::kFloat64 : DType::kInt64);
  };
  require(wide(step).item<double>() != 0, "the step is 0");
  const Array values = op("Range", {wide(start), wide(stop), wide(step)});
  const Array typed = values.astype(dtype != DType::kUndefined ? dtype : natural);
  require(is_float(typed.dtype()) || (typed.astype(values.dtype()) == values).all().item<bool>(),
          "{} cannot hold all the numbers of the range", typed.dtype());
  return named(typed, std::move(name));
}

}  // namespace runnel

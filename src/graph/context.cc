#include "graph/context.h"

#include "base/growing.h"
#include "base/strided.h"

namespace runnel {

const Type& InferContext::type(int input) const {
  require(has(input), "input {} is missing", input);
  return *inputs_[input];
}

const Type& InferContext::tensor(int input, const TypeSet& allowed) const {
  const Type& found = type(input);
  require(found.is_tensor(), "input {} must be a tensor, but is {}", input, found);
  require(allowed.contains(found.dtype), "input {} must hold {}, but holds {}", input, allowed.name, found.dtype);
  return found;
}

const Type& InferContext::tensor_like(int input, int model) const {
  const Type& found = tensor(input);
  require(found.dtype == tensor(model).dtype, "input {} must hold {}, as input {} does, but holds {}", input,
          tensor(model).dtype, model, found.dtype);
  return found;
}

Dims InferContext::integers(int input) const {
  const Type& found = tensor(input, kIndices);
  require(found.is_followable(), "input {} must be a short list of integers, but is {}", input, found);
  return found.contents ? *found.contents : Dims(product(found.shape).value(), Dim::unknown());
}

void InferContext::expect_rank(int input, int rank) const {
  require(tensor(input).rank() == rank, "input {} must have {} axes, but has {}", input, rank, tensor(input).rank());
}

void InferContext::expect_rank_at_least(int input, int rank) const {
  const int found = tensor(input).rank();
  require(found >= rank, "input {} must have at least {} axes, but has {}", input, rank, found);
}

void InferContext::expect_dim(int input, int axis, const Dim& expected) const {
  const int checked = checked_axis(axis, tensor(input).rank());
  const Dim& found = tensor(input).dim(checked);
  require(!differ(found, expected), "axis {} of input {} must have the size {}, but has {}", checked, input, expected,
          found);
}

void InferContext::expect_one_element(int input) const {
  require(!differ(product(tensor(input).shape), 1), "input {} must be a single value, but is {}", input, type(input));
}

int checked_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "there is no axis {} in a tensor with {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims broadcast_dims(std::span<const Dim> a, std::span<const Dim> b) {
  const auto [shorter, longer] = a.size() < b.size() ? std::pair(a, b) : std::pair(b, a);
  Dims result(longer.begin(), longer.end());
  Dim* size = result.data() + (longer.size() - shorter.size());
  for (const Dim& other : shorter) {
    if (size->is_constant() && other.is_constant() && *size != other && *size != 1 && other != 1) {
      fail(ErrorCode::kInvalidArgument, "the shapes [{}] and [{}] do not broadcast", join(a), join(b));
    }
    *size = broadcast(*size, other);
    ++size;
  }
  return result;
}

Tensor& EvalContext::allocate(int output, DType dtype, const Shape& shape) const {
  Value& slot = output_value(output);
  if (!slot.is_tensor()) slot = Tensor::empty(dtype, shape);
  if (slot.dtype() != dtype || slot.shape() != shape) {
    fail(ErrorCode::kInternal, "output {} was inferred as {}, but is {}{}", output, slot, dtype, shape);
  }
  return slot.tensor();
}

void EvalContext::set_output(int output, const Value& value) const {
  Value& slot = output_value(output);
  if (!slot.is_tensor()) {
    slot = retained(value);
    return;
  }
  const Tensor& place = allocate(output, value.dtype(), value.shape());
  if (place.data() != value.tensor().data()) copy_elements(value.tensor(), place);
}

Value retained(const Value& value) {
  const bool must_copy = value.is_tensor() && (!value.tensor().owner() || !value.tensor().is_dense());
  return must_copy && !growth_axis(value) ? value.clone() : value;
}

}  // namespace runnel

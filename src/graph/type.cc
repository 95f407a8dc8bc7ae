#include "graph/type.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"

namespace runnel {
namespace {

Type type_of_tensor(const Tensor& tensor) {
  Type type = Type::tensor(tensor.dtype(), dims_of(tensor.shape()));
  if (tensor.size() > kSmallTensor || tensor.space() != MemorySpace{}) return type;
  type.value = std::make_shared<Tensor>(tensor.dense());
  if (type.is_followable()) type.contents = dims_of(widen<int64_t>(tensor));
  return type;
}

/// The items' sizes are left out: finding what they share would cost more than any caller gains.
Type type_of_items(const std::vector<Value>& items) {
  if (items.empty()) return {};
  if (!items[0].is_tensor()) return without_sizes(Type::of(items[0]));
  const Tensor& first = items[0].tensor();
  const auto has_same_rank = [&](const Value& item) { return item.tensor().rank() == first.rank(); };
  if (!std::ranges::all_of(items, has_same_rank)) return {.dtype = first.dtype()};
  return Type::tensor(first.dtype(), Dims(first.rank(), Dim::unknown()));
}

}  // namespace

Type Type::tensor(DType dtype, Dims shape) {
  if (shape.size() > kMaxRank) fail(ErrorCode::kUnsupported, "a tensor may have at most {} axes", kMaxRank);
  return {.kind = Kind::kTensor, .dtype = dtype, .shape = std::move(shape)};
}

Type Type::container(Kind kind, Type element, DType key) {
  return {.kind = kind, .dtype = key, .element = std::make_shared<Type>(element.plain())};
}

Type Type::of(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor: return type_of_tensor(value.tensor());
    case Value::Kind::kSequence: return container(Kind::kSequence, type_of_items(value.sequence()));
    case Value::Kind::kMap:
      return container(Kind::kMap, tensor(value.map().values.dtype(), {}), value.map().keys.dtype());
    case Value::Kind::kNone: break;
  }
  return container(Kind::kOptional, {});
}

Type Type::plain() const { return {.kind = kind, .dtype = dtype, .shape = shape, .element = element}; }

bool Type::is_followable() const {
  return (is_index(dtype) || dtype == DType::kBool) && is_concrete() && shape_of(shape).count() <= kFollowedTensor;
}

Type common_type(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.dtype != b.dtype || a.rank() != b.rank()) {
    return {.dtype = a.dtype == b.dtype ? a.dtype : DType::kUndefined};
  }
  Type common = a.plain();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis) != b.dim(axis)) common.shape[axis] = Dim::unknown();
  }
  if (a.element) common.element = std::make_shared<Type>(common_type(*a.element, *b.element));
  return common;
}

Type without_sizes(const Type& type) {
  Type result = type.plain();
  std::ranges::fill(result.shape, Dim::unknown());
  if (type.element) result.element = std::make_shared<Type>(without_sizes(*type.element));
  return result;
}

bool same_form(const Type& a, const Type& b) {
  const auto alike = [](const Dim& x, const Dim& y) { return x == y || (x.is_unknown() && y.is_unknown()); };
  return a.kind == b.kind && a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape, alike) &&
         (!a.element || same_form(*a.element, *b.element));
}

std::string to_string(const Type& type) {
  switch (type.kind) {
    case Type::Kind::kTensor: return to_string(type.dtype) + to_string(type.shape);
    case Type::Kind::kSequence: return "sequence of " + to_string(*type.element);
    case Type::Kind::kOptional: return "optional " + to_string(*type.element);
    case Type::Kind::kMap: return fmt::format("map from {} to {}", type.dtype, *type.element);
    case Type::Kind::kUnknown: break;
  }
  return type.dtype == DType::kUndefined ? "unknown" : to_string(type.dtype) + "[...]";
}

}  // namespace runnel

#include "ops/containers.h"

#include <algorithm>

#include "base/elements.h"
#include "ops/movement.h"

namespace runnel {
namespace {

int64_t position_in(const std::vector<Value>& items, const Tensor& position) {
  return checked_index(only_element<int64_t>(position), std::ssize(items));
}

Shape with_axis(const Shape& shape, int axis) {
  Shape result = shape;
  result.push_back(1);
  std::rotate(result.begin() + axis, result.end() - 1, result.end());
  return result;
}

Shape without_axis(Shape shape, int axis) {
  std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end());
  return shape.slice(0, shape.rank() - 1);
}

}  // namespace

Type without_symbols(const Type& type) {
  Type result = type.plain();
  std::ranges::replace_if(result.shape, [](const Dim& size) { return !size.is_constant(); }, Dim::unknown());
  if (type.element) result.element = std::make_shared<Type>(without_symbols(*type.element));
  return result;
}

void MakeSequence::eval(const EvalContext& c) const {
  std::vector<Value> items;
  items.reserve(c.size());
  for (int input = 0; input < c.size(); ++input) items.push_back(retained(c.value(input)));
  c.set_output(0, Value(std::move(items)));
}

void InsertItem::eval(const EvalContext& c) const {
  std::vector<Value> items = c.value(0).sequence();
  const bool appends = !c.has(2) || only_element<int64_t>(c.input(2)) == std::ssize(items);
  require(items.empty() || items[0].dtype() == c.input(1).dtype(), "{} cannot join items of another type", c.input(1));
  items.insert(appends ? items.end() : items.begin() + position_in(items, c.input(2)), retained(c.value(1)));
  c.set_output(0, Value(std::move(items)));
}

void EraseItem::eval(const EvalContext& c) const {
  std::vector<Value> items = c.value(0).sequence();
  items.erase(items.begin() + position_in(items, c.input(1)));
  c.set_output(0, Value(std::move(items)));
}

void ItemAt::eval(const EvalContext& c) const {
  const std::vector<Value>& items = c.value(0).sequence();
  c.set_output(0, items[position_in(items, c.input(1))]);
}

void CountItems::eval(const EvalContext& c) const {
  *c.allocate(0, DType::kInt64, {}).data<int64_t>() = std::ssize(c.value(0).sequence());
}

void SplitToItems::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  std::vector<Value> items;
  int64_t start = 0;
  for (const int64_t size : widen<int64_t>(c.input(1))) {
    require(size >= 0 && size <= x.dim(axis) - start, "a part of size {} does not fit the axis", size);
    const Tensor part = view_of(x, Layout::of(x).sliced(axis, start, size)).clone();
    items.emplace_back(drops_axis ? part.reshaped(without_axis(part.shape(), axis)) : part);
    start += size;
  }
  require(start == x.dim(axis), "the parts add up to {}, but the axis has the size {}", start, x.dim(axis));
  c.set_output(0, Value(std::move(items)));
}

void ConcatItems::eval(const EvalContext& c) const {
  const std::vector<Value>& items = c.value(0).sequence();
  require(!items.empty(), "the sequence is empty");
  const Tensor& first = items[0].tensor();
  const int along = checked_axis(axis, first.rank() + (adds_axis ? 1 : 0));
  std::vector<Tensor> parts;
  int64_t total = 0;
  for (const Value& item : items) {
    require(item.dtype() == first.dtype() && item.tensor().rank() == first.rank(), "cannot join {} to {}", item, first);
    const Tensor& part =
        parts.emplace_back(adds_axis ? item.tensor().reshaped(with_axis(item.shape(), along)) : item.tensor());
    require(without_axis(part.shape(), along) == without_axis(parts[0].shape(), along), "cannot join {} to {}", item,
            first);
    total = checked_add(total, part.dim(along));
  }
  Shape shape = parts[0].shape();
  shape[along] = total;
  const Tensor& whole = c.allocate(0, first.dtype(), shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    copy_elements(part, view_of(whole, Layout::of(whole).sliced(along, start, part.dim(along))));
    start += part.dim(along);
  }
}

void MakeOptional::eval(const EvalContext& c) const { c.output_value(0) = c.has(0) ? retained(c.value(0)) : Value(); }

void HasValue::eval(const EvalContext& c) const {
  *c.allocate(0, DType::kBool, {}).data<bool>() = !c.value(0).is_none();
}

void Unwrap::eval(const EvalContext& c) const {
  require(!c.value(0).is_none(), "the optional is empty");
  c.set_output(0, c.value(0));
}

void MakeMaps::eval(const EvalContext& c) const {
  const Tensor keys = c.input(0).clone();
  const Tensor values = c.input(1).clone();
  std::vector<Value> maps;
  maps.reserve(values.dim(0));
  for (int64_t row = 0; row < values.dim(0); ++row) {
    maps.emplace_back(Map{keys, values.strided({values.dim(1)}, {}, row * values.dim(1))});
  }
  c.set_output(0, Value(std::move(maps)));
}

void MapColumn::eval(const EvalContext& c) const {
  c.set_output(0, keys ? c.value(0).map().keys : c.value(0).map().values);
}

}  // namespace runnel

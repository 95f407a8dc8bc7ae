#include "ops/views.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/elements.h"

namespace runnel {
namespace {

/// No axis is longer, so a bound beyond this is past the end whatever the size.
constexpr int64_t kEndless = int64_t{1} << 60;

/// A slice's bound as a position between `low` and `high`; unknown if its sign is.
Dim clamp_bound(const Dim& bound, const Dim& size, const Dim& low, const Dim& high) {
  if (provably_less(kEndless, bound)) return high;
  if (provably_less(bound, -kEndless)) return min(low, high);
  if (bound.is_nonnegative()) return min(bound, high);
  return provably_less(bound, 0) ? min(max(bound + size, low), high) : Dim::unknown();
}

struct Positions {
  Dim first;
  Dim count;
};

Positions slice_positions(const Dim& size, const Dim& begin, const Dim& end, int64_t step) {
  const bool forward = step > 0;
  const Dim high = forward ? size : size - 1;
  const Dim first = clamp_bound(begin, size, 0, high);
  const Dim last = clamp_bound(end, size, forward ? 0 : -1, high);
  const int64_t distance = std::abs(std::clamp(step, -kEndless, kEndless));
  return {first, ceil_div(max(forward ? last - first : first - last, 0), distance)};
}

/// Only the numbers 0 and -1 mean something else. A size that follows from other sizes is taken to mean itself.
Dim reshaped_size(const Dim& given, int axis, const Type& x, bool zero_copies) {
  require(!provably_less(given, -1), "the new shape has the size {}", given);
  if (given != 0 || !zero_copies) return given;
  require(axis < x.rank(), "the new shape copies axis {}, which the input lacks", axis);
  return x.dim(axis);
}

}  // namespace

Type Reshape::infer(const InferContext& c) const {
  const Type& x = c.tensor(0);
  const Dims given = c.integers(1);
  require(std::ranges::count(given, Dim(-1)) <= 1, "the new shape {} has more than one -1", given);
  Dims shape;
  shape.reserve(given.size());
  Dim stated = 1;
  for (const Dim& size : given) {
    shape.push_back(reshaped_size(size, static_cast<int>(shape.size()), x, zero_copies));
    if (size != -1) stated = stated * shape.back();
  }
  const Dim count = product(x.shape);
  std::ranges::replace(shape, Dim(-1), floor_div(count, stated));
  require(!differ(product(shape), count), "cannot reshape {} to {}", x.shape, given);
  return Type::tensor(x.dtype, shape);
}

void Reshape::eval(const EvalContext& c) const { c.set_output(0, c.input(0).reshaped(c.output().shape())); }

std::optional<Layout> Reshape::view(const InferContext& /*c*/, const Layout& input, const Shape& output) const {
  return input.reshaped(output);
}

Type Transpose::infer(const InferContext& c) const {
  const Type& x = c.tensor(0);
  if (!std::ranges::is_permutation(order, std::views::iota(0, x.rank()))) {
    fail(ErrorCode::kInvalidArgument, "[{}] is not an order of {} axes", join(order), x.rank());
  }
  return Type::tensor(x.dtype, permuted(x.shape, order));
}

void Transpose::eval(const EvalContext& c) const {
  copy_elements(view_of(c.input(0), Layout::of(c.input(0)).permuted(order)), c.output());
}

std::optional<Layout> Transpose::view(const InferContext& /*c*/, const Layout& input, const Shape& /*output*/) const {
  return input.permuted(order);
}

Type Slice::infer(const InferContext& c) const {
  Type result = c.tensor(0).plain();
  require(step != 0, "the step is 0");
  c.expect_one_element(1);
  c.expect_one_element(2);
  Dim& size = result.shape[checked_axis(axis, result.rank())];
  size = slice_positions(size, c.integers(1)[0], c.integers(2)[0], step).count;
  return result;
}

void Slice::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  const Positions positions =
      slice_positions(x.dim(axis), only_element<int64_t>(c.input(1)), only_element<int64_t>(c.input(2)), step);
  copy_elements(view_of(x, Layout::of(x).sliced(axis, positions.first.value(), positions.count.value(), step)),
                c.output());
}

std::optional<Layout> Slice::view(const InferContext& c, const Layout& input, const Shape& output) const {
  const Dim first = slice_positions(input.shape[axis], c.integers(1)[0], c.integers(2)[0], step).first;
  if (!first.is_constant()) return std::nullopt;
  return input.sliced(axis, first.value(), output[axis], step);
}

Type Broadcast::infer(const InferContext& c) const {
  return Type::tensor(c.tensor(0).dtype, broadcast_dims(c.tensor(0).shape, c.integers(1)));
}

void Broadcast::eval(const EvalContext& c) const {
  copy_elements(view_of(c.input(0), Layout::of(c.input(0)).broadcast(c.output().shape())), c.output());
}

std::optional<Layout> Broadcast::view(const InferContext& /*c*/, const Layout& input, const Shape& output) const {
  return input.broadcast(output);
}

Wire reshape(Wire x, const Dims& shape) {
  if (x.type().is_tensor() && x.shape() == shape) return x;
  Dims given = shape;  // A product of sizes can grow too long to write down, and then has to be what is left.
  std::ranges::replace_if(given, &Dim::is_unknown, Dim(-1));
  return emit(Reshape{}, {x, x.graph().sizes(given)});
}

Wire unsqueeze(Wire x, const Axes& axes) {
  Dims shape = x.shape();
  for (const int axis : checked_axes(axes, x.rank() + static_cast<int>(axes.size()))) {
    shape.insert(shape.begin() + axis, 1);
  }
  return reshape(x, shape);
}

Wire squeeze(Wire x, const Axes& axes) {
  const Axes dropped = checked_axes(axes, x.rank());
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(dropped, axis) == 0) {
      shape.push_back(x.dim(axis));
    } else {
      require(!differ(x.dim(axis), 1), "cannot drop axis {}, whose size is {}", axis, x.dim(axis));
    }
  }
  return reshape(x, shape);
}

Wire with_rank(Wire x, int rank) { return unsqueeze(x, identity_order(std::max(0, rank - x.rank()))); }

Wire transpose(Wire x, const Axes& order) {
  Axes checked = order;
  for (int& axis : checked) axis = checked_axis(axis, x.rank());
  const bool is_identity = std::ranges::equal(checked, std::views::iota(0, x.rank()));
  return is_identity ? x : emit(Transpose{std::move(checked)}, {x});
}

Wire move_axis(Wire x, int from, int to) {
  const int moved = checked_axis(from, x.rank());
  Axes order = identity_order(x.rank());
  order.erase(order.begin() + moved);
  order.insert(order.begin() + checked_axis(to, x.rank()), moved);
  return transpose(x, order);
}

Wire slice(Wire x, int axis, const Dim& begin, const Dim& end, int64_t step) {
  return emit(Slice{checked_axis(axis, x.rank()), step}, {x, x.graph().size(begin), x.graph().size(end)});
}

Wire broadcast_to(Wire x, const Dims& shape) {
  return x.shape() == shape ? x : emit(Broadcast{}, {x, x.graph().sizes(shape)});
}

Axes identity_order(int rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes inverse_order(const Axes& order) {
  Axes inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Axes checked_axes(const Axes& axes, int rank) {
  Axes checked;
  for (const int axis : axes) checked.push_back(checked_axis(axis, rank));
  std::ranges::sort(checked);
  if (std::ranges::adjacent_find(checked) != checked.end()) {
    fail(ErrorCode::kInvalidArgument, "the axes [{}] name one twice", join(axes));
  }
  return checked;
}

}  // namespace runnel

#include "onnx/formulas.h"

#include <numeric>

#include "base/elements.h"
#include "ops/search.h"

namespace runnel::onnx {
namespace {

/// Broadcasts along a new axis, before or after `axis`, and joins the two.
Wire repeat(Wire x, int axis, const Dim& times, bool is_outer) {
  if (times == 1) return x;
  const int first = checked_axis(axis, x.rank());
  const int added = is_outer ? first : first + 1;
  const Wire once = unsqueeze(x, {added});
  Dims shape = once.shape();
  shape[added] = times;
  return join_axes(broadcast_to(once, shape), first, 2);
}

}  // namespace

Axes axis_range(int first, int last) {
  Axes axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims dims(Wire x, int first, int last) {
  require(first >= 0 && first <= last && last <= x.rank(), "{} has too few axes", x.type());
  return {x.shape().begin() + first, x.shape().begin() + last};
}

Wire integer_list(Graph& graph, const std::vector<int64_t>& values) {
  return graph.constant(Tensor::of(values, {std::ssize(values)}));
}

Wire real_list(Graph& graph, const std::vector<double>& values, DType dtype) {
  return graph.constant(tensor_of(dtype, {std::ssize(values)}, values));
}

Wire zeros(Graph& graph, DType dtype, const Dims& shape) {
  return broadcast_to(graph.constant(Tensor::zeros(dtype, {})), shape);
}

Wire flatten(Wire x) { return reshape(x, {product(x.shape())}); }

Wire flatten(Wire x, int axis) { return reshape(x, {product(dims(x, 0, axis)), product(dims(x, axis, x.rank()))}); }

Wire along(Wire vector, int axis, int rank) {
  Dims shape(rank, 1);
  shape[checked_axis(axis, rank)] = product(vector.shape());
  return reshape(vector, shape);
}

Wire split_axis(Wire x, int axis, const Dims& sizes) {
  const int at = checked_axis(axis, x.rank());
  return reshape(x, joined(joined(dims(x, 0, at), sizes), dims(x, at + 1, x.rank())));
}

Wire join_axes(Wire x, int axis, int count) {
  const int at = checked_axis(axis, x.rank());
  return reshape(x, joined(joined(dims(x, 0, at), {product(dims(x, at, at + count))}), dims(x, at + count, x.rank())));
}

Wire swap_axes(Wire x, int a, int b) {
  Axes order = identity_order(x.rank());
  std::swap(order[checked_axis(a, x.rank())], order[checked_axis(b, x.rank())]);
  return transpose(x, order);
}

Wire element(Wire x, const Dim& index, int axis) {
  const bool is_all = x.dim(checked_axis(axis, x.rank())) == 1 && index == 0;
  return squeeze(is_all ? x : slice(x, axis, index, index + 1), {axis});
}

Wires split_by_sizes(Wire x, int axis, const Dims& sizes) {
  const int at = checked_axis(axis, x.rank());
  Dims shape = x.shape();
  shape[at] = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  require(!differ(shape[at], x.dim(at)), "the parts add up to {}, but the axis has the size {}", shape[at], x.dim(at));
  const Wire whole = reshape(x, shape);  // Where that is not certain yet, this checks it on each run.
  Wires parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    require(!provably_less(size, 0), "a part cannot have the size {}", size);
    parts.push_back(slice(whole, at, start, start + size));
    start = start + size;
  }
  return parts;
}

Wires split_evenly(Wire x, int axis, int parts) {
  const int at = checked_axis(axis, x.rank());
  return split_by_sizes(x, at, Dims(parts, floor_div(x.dim(at), parts)));
}

Wire stack(const Wires& parts, int axis) {
  Wires layers;
  for (const Wire& part : parts) layers.push_back(unsqueeze(part, {axis}));
  return concat(layers, axis);
}

Wire reversed(Wire x, int axis) { return slice(x, axis, -1, -INT64_MAX, -1); }

Wire pad_axis(Wire x, int axis, const Dim& before, const Dim& after, double value) {
  if (before == 0 && after == 0) return x;
  const int at = checked_axis(axis, x.rank());
  Dims amounts(x.shape().size() * 2, 0);
  amounts[at] = before;
  amounts[x.rank() + at] = after;
  return emit(Pad{},
              {x, x.graph().sizes(amounts), value == 0 ? zeros(x.graph(), x.dtype(), {}) : scalar_like(x, value)});
}

Wire positions(Wire x, int axis) {
  const int at = checked_axis(axis, x.rank());
  return along(iota(x.graph(), x.dim(at)), 0, x.rank() - at);
}

Dim as_size(Wire scalar) {
  const Wire size = cast(as_scalar(scalar), DType::kInt64);
  const std::optional<Dims>& contents = size.type().contents;
  if (contents && !contents->at(0).is_unknown()) return contents->at(0);
  // A symbol is the size of some tensor's axis, and an empty tensor costs nothing.
  Graph& graph = size.graph();
  return emit(Broadcast{}, {graph.constant(Tensor::zeros(DType::kUint8, {0, 1})), stack({graph.size(0), size}, 0)})
      .dim(1);
}

int64_t checked_count(int64_t count, std::string_view what) {
  require(count >= 1 && count <= INT32_MAX, "{} cannot be {}", what, count);
  return count;
}

Wire repeat_each(Wire x, int axis, const Dim& times) { return repeat(x, axis, times, /*is_outer=*/false); }
Wire repeat_all(Wire x, int axis, const Dim& times) { return repeat(x, axis, times, /*is_outer=*/true); }

Wire resized(Wire x, int axis, const Dim& size, double value) {
  return pad_axis(x, axis, 0, size - x.dim(checked_axis(axis, x.rank())), value);
}

Wire true_positions(Wire flags) { return element(emit(NonZero{}, {flatten(flags)}), 0); }

void expect_rank(Wire x, int rank, std::string_view role) {
  require(x.rank() == rank, "{} must have {} axes, not {}", role, rank, x.rank());
}

void expect_rank_at_least(Wire x, int rank, std::string_view role) {
  require(x.rank() >= rank, "{} must have at least {} axes, not {}", role, rank, x.rank());
}

}  // namespace runnel::onnx

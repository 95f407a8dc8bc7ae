#include "ops/movement.h"

#include <algorithm>

#include "base/elements.h"
#include "ops/move_runs.h"

namespace runnel {

Type Concat::infer(const InferContext& c) const {
  Type result = c.tensor(0).plain();
  checked_axis(axis, result.rank());
  for (int input = 1; input < c.size(); ++input) {
    const Type& part = c.tensor_like(input, 0);
    c.expect_rank(input, result.rank());
    for (int other = 0; other < result.rank(); ++other) {
      Dim& size = result.shape[other];
      if (other == axis) {
        size = size + part.dim(axis);
        continue;
      }
      c.expect_dim(input, other, size);
      if (part.dim(other).is_constant() || size.is_unknown()) size = part.dim(other);
    }
  }
  return result;
}

void Concat::eval(const EvalContext& c) const {
  const Layout whole = Layout::of(c.output());
  int64_t position = 0;
  for (int input = 0; input < c.size(); ++input) {
    const Tensor& part = c.input(input);
    copy_elements(part, view_of(c.output(), whole.sliced(axis, position, part.dim(axis))));
    position += part.dim(axis);
  }
}

std::vector<int64_t> Pad::sources(int64_t size, int64_t before, int64_t after) const {
  // Cropping comes first, so that the other modes repeat only what is kept.
  const int64_t cropped = std::max<int64_t>(-before, 0);
  const int64_t kept = size - cropped - std::max<int64_t>(-after, 0);
  std::vector<int64_t> positions(size + before + after);
  require(mode == Mode::kConstant || kept > 0 || positions.empty(), "an empty axis has nothing to pad with");
  const auto wrapped = [](int64_t i, int64_t period) { return i - floor_div(i, period) * period; };
  const auto source = [&](int64_t i) {
    switch (mode) {
      case Mode::kEdge: return std::clamp<int64_t>(i, 0, kept - 1);
      case Mode::kWrap: return wrapped(i, kept);
      case Mode::kReflect: return kept == 1 ? 0 : kept - 1 - std::abs(wrapped(i, 2 * kept - 2) - (kept - 1));
      case Mode::kSymmetric: return std::min(wrapped(i, 2 * kept), wrapped(-1 - i, 2 * kept));
      case Mode::kConstant: break;
    }
    return i >= 0 && i < kept ? i : -1 - cropped;
  };
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = cropped + source(i - before - cropped);
  return positions;
}

Type Pad::infer(const InferContext& c) const {
  Type result = c.tensor(0).plain();
  const Dims amounts = c.integers(1);
  require(std::ssize(amounts) == int64_t{2} * result.rank(), "{} axes need {} amounts, but there are {}", result.rank(),
          2 * result.rank(), amounts.size());
  c.tensor_like(2, 0);
  c.expect_one_element(2);
  for (int axis = 0; axis < result.rank(); ++axis) {
    result.shape[axis] = result.dim(axis) + amounts[axis] + amounts[result.rank() + axis];
  }
  return result;
}

void Pad::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  const Tensor& y = c.output();
  if (x.rank() == 0) return copy_elements(x, y);
  if (y.size() == 0) return;
  const std::vector<int64_t> amounts = widen<int64_t>(c.input(1));
  std::vector<std::vector<int64_t>> from;
  for (int axis = 0; axis < x.rank(); ++axis) {
    from.push_back(sources(x.dim(axis), amounts[axis], amounts[x.rank() + axis]));
  }

  const auto width = static_cast<int64_t>(element_size(x.dtype()));
  const std::vector<int64_t>& columns = from.back();
  for_each_position(y.shape().slice(0, y.rank() - 1), [&](const Shape& row) {
    Shape source = row;
    for (int axis = 0; axis < row.rank(); ++axis) source[axis] = from[axis][row[axis]];
    const bool is_outside = std::ranges::count(source, -1) != 0;
    std::byte* target = y.data() + offset_of(row, y.strides()) * width;
    for (int64_t first = 0, last = 1; first < y.dim(-1); first = last++) {
      const int64_t step = is_outside || columns[first] < 0 ? 0 : 1;
      while (last < y.dim(-1) && (is_outside || columns[last] == columns[last - 1] + step)) ++last;
      const std::byte* start =
          step == 0 ? c.input(2).data() : x.data() + (offset_of(source, x.strides()) + columns[first]) * width;
      copy_run(x.dtype(), start, step, target + first * width, 1, last - first);
    }
  });
}

void fail_for_index(int64_t index, int64_t size) {
  fail(ErrorCode::kInvalidArgument, "the index {} is outside an axis of size {}", index, size);
}

Type Gather::infer(const InferContext& c) const {
  Dims shape = c.tensor(0).shape;
  const Dims& picked = c.tensor(1, kIndices).shape;
  const auto place = shape.erase(shape.begin() + checked_axis(axis, c.tensor(0).rank()));
  shape.insert(place, picked.begin(), picked.end());
  return Type::tensor(c.tensor(0).dtype, shape);
}

void Gather::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  const Tensor& indices = c.input(1);
  const AxisSplit from(x.shape(), axis);
  const auto width = static_cast<int64_t>(element_size(x.dtype()));
  const double nanoseconds = 5 + static_cast<double>(from.inner * width) / 16;
  c.run().for_ranges(from.outer * indices.size(), nanoseconds, [&](Range slices, int /*seat*/) {
    for (int64_t first = slices.begin; first < slices.end;) {
      const int64_t outer = first / indices.size();
      const Range part{first, std::min(slices.end, (outer + 1) * indices.size())};
      move_runs(x, c.output(), from.inner, part, [&indices, from, outer, skipped = outer * indices.size()](int64_t i) {
        return RunStarts{from.index(outer, checked_index(index_at(indices, i - skipped), from.size)), i * from.inner};
      });
      first = part.end;
    }
  });
}

}  // namespace runnel

#include "ops/indexing.h"

#include "base/elements.h"
#include "ops/combine.h"
#include "ops/move_runs.h"
#include "ops/movement.h"

namespace runnel {
namespace {

/// The shape of all the named places together.
Dims addressed_shape(const Addressing& addressing, const InferContext& c) {
  const Type& data = c.tensor(0);
  const Type& indices = c.tensor(1, kIndices);
  require(addressing.axis >= 0, "there is no axis {}", addressing.axis);
  checked_axis(addressing.axis, data.rank());
  if (addressing.kind == Addressing::Kind::kElements) {
    c.expect_rank(1, data.rank());
    for (int axis = 0; axis < data.rank(); ++axis) {
      require(axis == addressing.axis || !provably_less(data.dim(axis), indices.dim(axis)),
              "the indices are larger than the data on axis {}", axis);
    }
    return indices.shape;
  }
  c.expect_rank_at_least(1, addressing.axis + 1);
  const Dim& length = indices.dim(-1);
  require(length.is_constant() && length.value() <= data.rank() - addressing.axis,
          "tuples of {} indices do not suit the data", length);
  for (int axis = 0; axis < addressing.axis; ++axis) c.expect_dim(1, axis, data.dim(axis));
  Dims shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), data.shape.begin() + addressing.axis + length.value(), data.shape.end());
  return shape;
}

/// Runs of elements, each given by where it starts in the data.
struct Places {
  std::vector<int64_t> starts;
  int64_t length = 1;
};

Places element_places(const Tensor& data, const Tensor& indices, int axis) {
  Places places{widen<int64_t>(indices)};
  Strides strides = dense_strides(data.shape());
  const int64_t stride = std::exchange(strides[axis], 0);
  const int64_t size = data.dim(axis);
  const int64_t columns = indices.dim(-1);
  const int64_t column_stride = strides.back();
  for (int64_t first = 0; first < indices.size(); first += columns) {
    const int64_t row = offset_of(first, indices.shape(), strides);
    for (int64_t i = first; i < first + columns; ++i) {
      places.starts[i] = row + (i - first) * column_stride + checked_index(places.starts[i], size) * stride;
    }
  }
  return places;
}

Places tuple_places(const Tensor& data, const Tensor& indices, int axis) {
  const auto size = static_cast<int>(indices.dim(-1));
  const int64_t per_batch = indices.shape().slice(axis, indices.rank() - 1).count();
  Places places{std::vector<int64_t>(indices.shape().slice(0, indices.rank() - 1).count()),
                data.shape().slice(axis + size, data.rank()).count()};
  for (int64_t tuple = 0; tuple < std::ssize(places.starts); ++tuple) {
    int64_t slice = tuple / per_batch;
    for (int i = 0; i < size; ++i) {
      slice = slice * data.dim(axis + i) + checked_index(index_at(indices, tuple * size + i), data.dim(axis + i));
    }
    places.starts[tuple] = slice * places.length;
  }
  return places;
}

Places find_places(const Addressing& addressing, const EvalContext& c) {
  const auto find = addressing.kind == Addressing::Kind::kElements ? element_places : tuple_places;
  return find(c.input(0), c.input(1), addressing.axis);
}

}  // namespace

std::string to_string(const Addressing& addressing) {
  const bool by_element = addressing.kind == Addressing::Kind::kElements;
  return fmt::format("{} axis {}", by_element ? "elements along" : "tuples from", addressing.axis);
}

Type GatherAt::infer(const InferContext& c) const {
  return Type::tensor(c.tensor(0).dtype, addressed_shape(addressing, c));
}

void GatherAt::eval(const EvalContext& c) const {
  const Places places = find_places(addressing, c);
  const double nanoseconds = 5 + static_cast<double>(places.length) / 4;
  c.run().for_ranges(std::ssize(places.starts), nanoseconds, [&](Range range, int /*seat*/) {
    move_runs(c.input(0), c.output(), places.length, range,
              [&](int64_t i) { return RunStarts{places.starts[i], i * places.length}; });
  });
}

Type ScatterAt::infer(const InferContext& c) const {
  const Dims shape = addressed_shape(addressing, c);
  c.tensor_like(2, 0);
  c.expect_rank(2, static_cast<int>(shape.size()));
  for (int axis = 0; axis < std::ssize(shape); ++axis) c.expect_dim(2, axis, shape[axis]);
  return c.tensor(0, reduction ? kNumbersOrBools : kAnyType).plain();
}

void ScatterAt::eval(const EvalContext& c) const {
  const Places places = find_places(addressing, c);
  if (!reduction) {
    copy_elements(c.input(0), c.output());
    move_runs(c.input(2), c.output(), places.length, {0, std::ssize(places.starts)},
              [&](int64_t i) { return RunStarts{i * places.length, places.starts[i]}; });
    return;
  }
  with_wide_type(c.output().dtype(), [&, kind = *reduction]<class T>() {
    std::vector<T> values = widen<T>(c.input(0));
    const std::vector<T> updates = widen<T>(c.input(2));
    auto update = updates.begin();
    for (const int64_t start : places.starts) {
      for (T& value : std::span(values).subspan(start, places.length)) value = combine(kind, value, *update++);
    }
    narrow(values, c.output());
  });
}

}  // namespace runnel

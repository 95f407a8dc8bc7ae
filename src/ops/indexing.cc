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

/// The named places: runs of elements, each given by where it starts in the data.
class Places {
 public:
  Places(const Addressing& addressing, const EvalContext& c)
      : addressing_(addressing), data_(c.input(0)), indices_(c.input(1)) {
    if (addressing.kind == Addressing::Kind::kElements) return;
    count_ = indices_.shape().slice(0, indices_.rank() - 1).count();
    length_ = data_.shape().slice(addressing.axis + static_cast<int>(indices_.dim(-1)), data_.rank()).count();
  }

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }

  /// Calls `visit(some of the places, start_of)`, where `start_of(place)` serves those places.
  template <class Visit>
  void for_each(Range places, const Visit& visit) const {
    if (addressing_.kind != Addressing::Kind::kElements) return for_each_of_tuples(places, visit);
    indices_.dtype() == DType::kInt64 ? for_each_row<int64_t>(places, visit) : for_each_row<int32_t>(places, visit);
  }

 private:
  template <class Index, class Visit>
  void for_each_row(Range places, const Visit& visit) const {
    Strides strides = dense_strides(data_.shape());
    const int64_t stride = std::exchange(strides[addressing_.axis], 0);
    const int64_t size = data_.dim(addressing_.axis);
    const int64_t columns = indices_.dim(-1);
    const int64_t column_stride = strides.back();
    const Index* indices = indices_.data<Index>();
    for (int64_t first = places.begin; first < places.end;) {
      const Range row{first, std::min(places.end, (first / columns + 1) * columns)};
      const int64_t base = offset_of(first, indices_.shape(), strides) - first * column_stride;
      visit(row, [=](int64_t i) {
        int64_t index = indices[i];
        if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) [[unlikely]] {
          index = checked_index(index, size);
        }
        return base + i * column_stride + index * stride;
      });
      first = row.end;
    }
  }

  template <class Visit>
  void for_each_of_tuples(Range places, const Visit& visit) const {
    std::array<int64_t, 512> starts;
    for (int64_t first = places.begin; first < places.end; first += std::ssize(starts)) {
      const Range some{first, std::min(first + std::ssize(starts), places.end)};
      find_tuples(some, starts.data());
      visit(some, [&starts, first](int64_t i) { return starts[i - first]; });
    }
  }

  void find_tuples(Range places, int64_t* starts) const {
    const int axis = addressing_.axis;
    const auto size = static_cast<int>(indices_.dim(-1));
    const int64_t per_batch = indices_.shape().slice(axis, indices_.rank() - 1).count();
    for (int64_t tuple = places.begin; tuple < places.end; ++tuple) {
      int64_t slice = axis > 0 ? tuple / per_batch : 0;
      for (int i = 0; i < size; ++i) {
        slice = slice * data_.dim(axis + i) + checked_index(index_at(indices_, tuple * size + i), data_.dim(axis + i));
      }
      *starts++ = slice * length_;
    }
  }

  const Addressing& addressing_;
  const Tensor& data_;
  const Tensor& indices_;
  int64_t count_ = indices_.size();
  int64_t length_ = 1;
};

}  // namespace

std::string to_string(const Addressing& addressing) {
  const bool by_element = addressing.kind == Addressing::Kind::kElements;
  return fmt::format("{} axis {}", by_element ? "elements along" : "tuples from", addressing.axis);
}

Type GatherAt::infer(const InferContext& c) const {
  return Type::tensor(c.tensor(0).dtype, addressed_shape(addressing, c));
}

void GatherAt::eval(const EvalContext& c) const {
  const Places places(addressing, c);
  const int64_t length = places.length();
  c.run().for_ranges(places.count(), 1 + static_cast<double>(length) / 4, [&](Range range, int /*seat*/) {
    places.for_each(range, [&](Range some, const auto& start_of) {
      move_runs(c.input(0), c.output(), length, some, [=](int64_t i) { return RunStarts{start_of(i), i * length}; });
    });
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
  const Places places(addressing, c);
  const int64_t length = places.length();
  if (!reduction) {
    copy_elements(c.input(0), c.output());
    places.for_each({0, places.count()}, [&](Range some, const auto& start_of) {
      move_runs(c.input(2), c.output(), length, some, [=](int64_t i) { return RunStarts{i * length, start_of(i)}; });
    });
    return;
  }
  with_wide_type(c.output().dtype(), [&, kind = *reduction]<class T>() {
    std::vector<T> values = widen<T>(c.input(0));
    const std::vector<T> updates = widen<T>(c.input(2));
    auto update = updates.begin();
    places.for_each({0, places.count()}, [&](Range some, const auto& start_of) {
      for (int64_t i = some.begin; i < some.end; ++i) {
        for (T& value : std::span(values).subspan(start_of(i), length)) value = combine(kind, value, *update++);
      }
    });
    narrow(values, c.output());
  });
}

}  // namespace runnel

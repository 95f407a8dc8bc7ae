// NumPy's indexing, spelled as Slice, Squeeze, Unsqueeze and then Gather or Compress.
#include <algorithm>
#include <numeric>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided.h"
#include "runnel/operations.hpp"

namespace runnel {
namespace {

template <class T>
bool is(const Index& index) {
  return std::holds_alternative<T>(index.value);
}

/// How many of the array's axes an index other than an ellipsis takes.
int axes_taken(const Index& index) {
  if (const auto* picks = std::get_if<Array>(&index.value)) return picks->dtype() == DType::kBool ? picks->rank() : 1;
  return is<int64_t>(index) || is<Index::Slice>(index) ? 1 : 0;
}

/// NumPy puts the picked axes first if anything stands between the array and a position.
bool puts_picks_first(std::span<const Index> indices) {
  const auto is_advanced = [](const Index& index) { return is<int64_t>(index) || is<Array>(index); };
  const auto first = std::ranges::find_if(indices, is_advanced);
  return std::any_of(std::find_if_not(first, indices.end(), is_advanced), indices.end(), is_advanced);
}

class Indexer {
 public:
  Indexer(const Array& x, std::span<const Index> indices) : x_(x), rank_(x.rank()), sizes_(*x.info().shape) {
    for (const Index& index : indices) ellipsis_axes_ -= axes_taken(index);
    require(ellipsis_axes_ >= 0, "there are {} indices for {} axes", rank_ - ellipsis_axes_, rank_);
    require(std::ranges::count_if(indices, is<Index::Ellipsis>) <= 1, "there may be only one ellipsis");
    require(std::ranges::count_if(indices, is<Array>) <= 1, "only one index may be an array; GatherND takes several");
    for (const Index& index : indices) std::visit([this](const auto& each) { take(each); }, index.value);
    picks_go_first_ = puts_picks_first(indices);
  }

  Array result() const {
    Array y = x_.is_recorded() ? sliced() : viewed();
    if (!added_.empty()) y = op("Unsqueeze", {y, added_});
    if (picks_ == nullptr) return y;
    const bool is_mask = picks_->dtype() == DType::kBool;
    y = is_mask ? masked(y) : op("Gather", {y, *picks_}, {{"axis", picked_axis_}});
    if (!picks_go_first_) return y;
    std::vector<int64_t> order(y.rank());
    std::iota(order.begin(), order.end(), 0);
    const auto picked = order.begin() + picked_axis_;
    std::rotate(order.begin(), picked, picked + (is_mask ? 1 : picks_->rank()));
    return y.transpose(order);
  }

 private:
  void take(int64_t position) {
    const std::optional<int64_t> size = sizes_[axis_].size;
    require(!size || (position >= -*size && position < *size), "the index {} is out of range for axis {}, of size {}",
            position, axis_, size.value_or(0));
    dropped_.push_back(axis_);
    cut(position, position == -1 || position == INT64_MAX ? INT64_MAX : position + 1, 1);
  }

  void take(const Index::Slice& slice) {
    require(slice.step != 0, "a slice's step is 0");
    const bool is_forward = slice.step > 0;
    const std::optional<int64_t> size = sizes_[axis_].size;
    ++result_axis_;
    if (!slice.start && !slice.stop && slice.step == 1) {
      ++axis_;
    } else if (!is_forward && size && slice.start.value_or(0) < -*size) {
      cut(0, 0, 1);  // ONNX would move the start up to the first element.
    } else {
      cut(slice.start.value_or(is_forward ? 0 : -1), slice.stop.value_or(is_forward ? INT64_MAX : INT64_MIN),
          slice.step);
    }
  }

  void take(Index::Ellipsis /*ellipsis*/) { skip(ellipsis_axes_); }
  void take(Index::NewAxis /*new_axis*/) { added_.push_back(result_axis_++); }

  void take(const Array& picks) {
    const bool is_mask = picks.dtype() == DType::kBool;
    require(is_mask ? picks.rank() > 0 : is_index(picks.dtype()), "an array of indices must be int32, int64 or a mask");
    const std::vector<AxisInfo> mask_sizes = is_mask ? *picks.info().shape : std::vector<AxisInfo>();
    for (size_t i = 0; i < mask_sizes.size(); ++i) {
      const std::optional<int64_t> size = sizes_[axis_ + i].size;
      require(!size || !mask_sizes[i].size || size == mask_sizes[i].size, "the mask {} does not fit {}", picks.info(),
              x_.info());
    }
    picks_ = &picks;
    picked_axis_ = result_axis_;
    skip(is_mask ? picks.rank() : 1);
  }

  void cut(int64_t start, int64_t stop, int64_t step) {
    axes_.push_back(axis_++);
    starts_.push_back(start);
    stops_.push_back(stop);
    steps_.push_back(step);
  }

  void skip(int64_t count) {
    axis_ += count;
    result_axis_ += count;
  }

  Array sliced() const {
    const Array y = axes_.empty() ? x_ : op("Slice", {x_, starts_, stops_, axes_, steps_});
    return dropped_.empty() ? y : op("Squeeze", {y, dropped_});
  }

  /// The same by strides. A loop over rows would otherwise need a plan for each.
  Array viewed() const {
    Layout whole = Layout::of(x_.tensor());
    for (int i = 0; i < axes_.rank(); ++i) {
      const int64_t size = whole.shape[static_cast<int>(axes_[i])];
      const int64_t step = std::clamp(steps_[i], -size - 1, size + 1);
      const auto bound = [&](int64_t given) {
        return std::clamp<int64_t>(given < 0 ? given + size : given, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
      };
      const int64_t first = bound(starts_[i]);
      const int64_t count = std::max<int64_t>((bound(stops_[i]) - first + step + (step > 0 ? -1 : 1)) / step, 0);
      whole = whole.sliced(static_cast<int>(axes_[i]), count > 0 ? first : 0, count, step);
    }
    Layout kept{{}, {}, whole.offset};
    for (int axis = 0; axis < whole.shape.rank(); ++axis) {
      if (std::ranges::count(dropped_, axis) != 0) continue;
      kept.shape.push_back(whole.shape[axis]);
      kept.strides.push_back(whole.strides[axis]);
    }
    return view_of(x_.tensor(), kept);
  }

  /// A mask of several axes joins them into one.
  Array masked(const Array& y) const {
    const auto sizes = [&](int64_t start, int64_t end) { return op("Shape", {y}, {{"start", start}, {"end", end}}); };
    const int64_t after = picked_axis_ + picks_->rank();
    const Array count = sizes(picked_axis_, after).prod({}, /*keepdims=*/true);
    const Array shape = op("Concat", {sizes(0, picked_axis_), count, sizes(after, y.rank())}, {{"axis", 0}});
    const Array joined = picks_->rank() > 1 ? op("Reshape", {y, shape}, {{"allowzero", 1}}) : y;
    return op("Compress", {joined, picks_->reshape({-1})}, {{"axis", picked_axis_}});
  }

  const Array& x_;
  int64_t rank_;
  std::vector<AxisInfo> sizes_;
  int64_t ellipsis_axes_ = rank_;
  int64_t axis_ = 0;         // The next of the array's.
  int64_t result_axis_ = 0;  // The next of the result's, before picking.
  Shape axes_, starts_, stops_, steps_;
  Shape dropped_, added_;
  const Array* picks_ = nullptr;
  int64_t picked_axis_ = 0;
  bool picks_go_first_ = false;
};

}  // namespace

Array Array::index(std::span<const Index> indices) const { return Indexer(*this, indices).result(); }

}  // namespace runnel

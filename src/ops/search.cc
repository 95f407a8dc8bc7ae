#include "ops/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "ops/conv.h"

namespace runnel {
namespace {

/// A strict order in which NaN comes last.
template <class T>
bool precedes(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (std::isnan(b) && !std::isnan(a));
  return a < b;
}

constexpr int64_t kFewBest = 16;

/// Leaves the positions of up to `kFewBest` values in `order`, best first. Most values are turned away by one
/// comparison with the worst of those so far.
template <bool kLargest, class T>
void insert_best(std::span<const T> values, int64_t k, std::span<int64_t> order) {
  const auto beats = [](T a, T b) { return kLargest ? !(a <= b) && precedes(b, a) : !(a >= b) && precedes(a, b); };
  std::array<T, kFewBest> best;
  const auto insert = [&](int64_t i, int64_t place) {
    const T value = values[i];
    for (; place > 0 && beats(value, best[place - 1]); --place) {
      best[place] = best[place - 1];
      order[place] = order[place - 1];
    }
    best[place] = value;
    order[place] = i;
  };
  for (int64_t i = 0; i < k; ++i) insert(i, i);
  for (int64_t i = k; i < std::ssize(values); ++i) {
    if (beats(values[i], best[k - 1])) insert(i, k - 1);
  }
}

/// Leaves the positions of the `k` best values, best first, at the start of `order`.
template <class T>
void rank_best(std::span<const T> values, bool largest, int64_t k, std::span<int64_t> order) {
  if (k <= kFewBest) return largest ? insert_best<true>(values, k, order) : insert_best<false>(values, k, order);
  const auto is_better = [&](int64_t a, int64_t b) {
    if (precedes(values[a], values[b])) return !largest;
    return precedes(values[b], values[a]) ? largest : a < b;
  };
  // Candidates collect until there are twice as many as wanted, and are then halved. The worst of those that stay is a
  // bar, which turns most later values away with one comparison.
  int64_t count = k;
  std::iota(order.begin(), order.begin() + count, 0);
  const auto keep_best = [&] {
    std::nth_element(order.begin(), order.begin() + k - 1, order.begin() + count, is_better);
    count = k;
    return values[order[k - 1]];
  };
  T bar = keep_best();
  for (int64_t i = k; i < std::ssize(values); ++i) {
    if (largest ? values[i] <= bar : values[i] >= bar) continue;
    order[count++] = i;
    if (count == 2 * k) bar = keep_best();
  }
  keep_best();
  std::sort(order.begin(), order.begin() + k, is_better);
}

/// The rows of a matrix in groups of equal ones. Both the groups and the rows within each are in ascending order.
template <class T>
std::vector<std::vector<int64_t>> group_rows(std::span<const T> values, int64_t rows, int64_t width) {
  const auto row_precedes = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(values.subspan(a * width, width), values.subspan(b * width, width),
                                                precedes<T>);
  };
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, row_precedes);
  std::vector<std::vector<int64_t>> groups;
  for (const int64_t row : order) {
    if (groups.empty() || row_precedes(groups.back()[0], row)) groups.emplace_back();
    groups.back().push_back(row);
  }
  return groups;
}

std::vector<std::vector<int64_t>> group_rows(const Tensor& x) {
  if (x.dtype() == DType::kString) return group_rows(x.values<std::string>(), x.dim(0), x.dim(1));
  return with_wide_type(x.dtype(), [&]<class T>() { return group_rows<T>(widen<T>(x), x.dim(0), x.dim(1)); });
}

}  // namespace

Type TopK::infer(const InferContext& c) const {
  Dims shape = c.tensor(0, kNumbersOrBools).shape;
  c.expect_one_element(1);
  const Dim k = c.integers(1)[0];
  Dim& size = shape[checked_axis(axis, c.tensor(0).rank())];
  require(!provably_less(size, k), "cannot choose {} of {} elements", k, size);
  size = k;
  return Type::tensor(DType::kInt64, shape);
}

void TopK::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  if (c.output().size() == 0) return;
  const AxisSplit from(x.shape(), axis);
  const AxisSplit to(c.output().shape(), axis);
  const auto width = static_cast<int64_t>(element_size(x.dtype()));
  auto* positions = c.output().data<int64_t>();
  with_wide_type(x.dtype(), [&]<class T>() {
    c.run().for_ranges(from.outer * from.inner, 3.0 * static_cast<double>(from.size), [&](Range runs, int /*seat*/) {
      std::vector<T> values(from.size);
      std::vector<int64_t> order(from.size);
      for (int64_t run = runs.begin; run < runs.end; ++run) {
        const int64_t outer = run / from.inner;
        const int64_t inner = run % from.inner;
        load_elements<T>(x.dtype(), x.data() + from.index(outer, 0, inner) * width, from.inner, values);
        rank_best<T>(values, largest, to.size, order);
        for (int64_t i = 0; i < to.size; ++i) positions[to.index(outer, i, inner)] = order[i];
      }
    });
  });
}

Type NonZero::infer(const InferContext& c) const {
  return Type::tensor(DType::kInt64, {c.tensor(0, kBools).rank(), Dim::unknown()});
}

void NonZero::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  const std::span flags(x.data<uint8_t>(), x.size());
  const int64_t count = x.size() - std::ranges::count(flags, 0);
  auto* found = c.allocate(0, DType::kInt64, {x.rank(), count}).data<int64_t>();
  for (int64_t i = 0; i < x.size(); ++i) {
    if (flags[i] == 0) continue;
    int64_t rest = i;
    for (int axis = x.rank() - 1; axis >= 0; rest /= x.dim(axis--)) found[axis * count] = rest % x.dim(axis);
    ++found;
  }
}

std::vector<Type> UniqueRows::infer(const InferContext& c) const {
  c.expect_rank(0, 2);
  const Type per_group = Type::tensor(DType::kInt64, {Dim::unknown()});
  return {per_group, Type::tensor(DType::kInt64, {c.tensor(0).dim(0)}), per_group};
}

void UniqueRows::eval(const EvalContext& c) const {
  std::vector<std::vector<int64_t>> groups = group_rows(c.input(0));
  if (!sorted) std::ranges::sort(groups, {}, [](const std::vector<int64_t>& rows) { return rows[0]; });
  auto* firsts = c.allocate(0, DType::kInt64, {std::ssize(groups)}).data<int64_t>();
  auto* sizes = c.allocate(2, DType::kInt64, {std::ssize(groups)}).data<int64_t>();
  for (int64_t group = 0; group < std::ssize(groups); ++group) {
    firsts[group] = groups[group][0];
    sizes[group] = std::ssize(groups[group]);
    for (const int64_t row : groups[group]) c.output(1).data<int64_t>()[row] = group;
  }
}

Type PoolArgMax::infer(const InferContext& c) const {
  return Type::tensor(DType::kInt64, Pool{PoolKind::kMax, window}.infer(c).shape);
}

void PoolArgMax::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  if (c.output().size() == 0) return;
  const std::vector<double> values = widen<double>(x);
  const Window sliding = resolved(window, x.shape());
  const int64_t channels = x.dim(-1);
  auto* best = c.output().data<int64_t>();
  std::vector<int64_t> taps;
  for (int64_t item = 0; item < x.dim(0); ++item) {
    const double* image = values.data() + item * (x.size() / x.dim(0));
    for_each_position(spatial_shape(c.output().shape()), [&](const Shape& position) {
      find_taps(sliding, x.shape(), position, taps);
      std::erase(taps, -1);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const auto value_at = [&](int64_t pixel) { return image[pixel * channels + channel]; };
        *best++ = taps.empty() ? -1 : *std::ranges::max_element(taps, precedes<double>, value_at);
      }
    });
  }
}

}  // namespace runnel

#include "ops/splice.h"

#include <algorithm>
#include <cstring>

#include "base/elements.h"
#include "ops/movement.h"

namespace runnel {

bool Splice::only_appends(const EvalContext& c) {
  const int64_t size = c.input(kCache).dim(kAxis);
  return only_element<int64_t>(c.input(kLength)) == size + c.input(kUpdate).dim(kAxis) &&
         std::ranges::count(widen<int64_t>(c.input(kStarts)), size) == c.input(kStarts).size();
}

Type Splice::infer(const InferContext& c) const {
  Type result = c.tensor(kCache, kNumbers).plain();
  c.expect_rank(kCache, 4);
  c.tensor_like(kUpdate, kCache);
  c.expect_rank(kUpdate, 4);
  for (const int axis : {0, 1, 3}) c.expect_dim(kUpdate, axis, result.dim(axis));
  c.tensor(kStarts, kIndices);
  c.expect_rank(kStarts, 1);
  c.expect_dim(kStarts, 0, result.dim(0));
  c.expect_one_element(kLength);
  result.shape[kAxis] = max(result.dim(kAxis), c.integers(kLength)[0]);
  return result;
}

void Splice::eval(const EvalContext& c) const {
  const Tensor& update = c.input(kUpdate);
  const Tensor& starts = c.input(kStarts);
  const Tensor& y = c.output();
  const Layout whole = Layout::of(y);
  const int64_t kept = c.input(kCache).dim(kAxis);
  if (y.size() > 0 && kept < y.dim(kAxis)) std::memset(y.data(), 0, y.byte_size());
  copy_elements(c.input(kCache), view_of(y, whole.sliced(kAxis, 0, kept)));
  if (update.size() == 0) return;

  const int64_t count = update.dim(kAxis);
  for (int64_t item = 0; item < y.dim(0); ++item) {
    const int64_t start = index_at(starts, item);
    require(start >= 0 && start <= y.dim(kAxis) - count, "{} positions from {} on do not fit a cache of {}", count,
            start, y.dim(kAxis));
    copy_elements(view_of(update, Layout::of(update).sliced(0, item, 1)),
                  view_of(y, whole.sliced(0, item, 1).sliced(kAxis, start, count)));
  }
}

}  // namespace runnel

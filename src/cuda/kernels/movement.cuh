// Readers that rearrange the elements of other readers.
#pragma once

#include "common.cuh"

/// A position in a tensor seen as [outer, size, inner].
struct Split {
  int outer;
  int along;
  int inner;

  INLINE Split(int i, Divisor size, Divisor inner_size)
      : outer(i / inner_size / size), along(i / inner_size % size), inner(i % inner_size) {}

  /// The position in a tensor that has `size` positions along the axis, at `position` of them.
  INLINE int moved(int position, int size, Divisor inner_size) const {
    return (outer * size + position) * inner_size.value + inner;
  }
};

/// Negative indices count from the end.
INLINE int checked_index(int64 index, int size, Fault fault) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  fault.report(index);
  return 0;
}

template <class Data, class Indices>
INLINE auto gather(int i, Divisor count, Divisor inner, int size, Fault fault, Data data, Indices indices) {
  const Split at(i, count, inner);
  return data(at.moved(checked_index(indices(at.along)[0], size, fault), size, inner));
}

/// A cache of [batch, heads, size, depth], with `count` positions of `update` from each item's start on.
template <class Cache, class Update, class Starts>
INLINE auto splice(int i, Divisor heads, Divisor size, Divisor depth, int count, Fault fault, Cache cache,
                   Update update, Starts starts) {
  const Split at(i, size, depth);
  const int64 start = starts(at.outer / heads)[0];
  if (start < 0 || start > size.value - count) fault.report(start);
  const bool is_new = start >= 0 && at.along >= start && at.along - start < count;
  return is_new ? update(at.moved(at.along - start, count, depth)) : cache(i);
}

/// Each run of `run` elements is `first_run` of the first reader's, and then the second's.
template <class First, class Second>
INLINE auto join(int i, Divisor run, int first_run, First first, Second second) {
  const int outer = i / run;
  const int along = i % run;
  if (along < first_run) return first(outer * first_run + along);
  return second(outer * (run.value - first_run) + along - first_run);
}

/// Takes the positions along an axis from a table, where a negative one stands for `outside`.
template <int kWidth, class T, class Data>
INLINE Vec<T, kWidth> pick(int i, Divisor count, Divisor inner, int size, const int* positions, T outside, Data data) {
  const Split at(i, count, inner);
  const int position = positions[at.along];
  return position < 0 ? splat<kWidth>(outside) : data(at.moved(position, size, inner));
}

/// The same, with a weighted sum of `taps` positions.
template <int kWidth, class Data>
INLINE Vec<float, kWidth> blend(int i, Divisor count, Divisor inner, int size, int taps, const int* positions,
                                const float* weights, float outside, Data data) {
  const Split at(i, count, inner);
  if (positions[at.along * taps] < 0) return splat<kWidth>(outside);
  auto sums = splat<kWidth>(0.F);
  for (int tap = at.along * taps; tap < (at.along + 1) * taps; ++tap) {
    const float weight = weights[tap];
    const auto add = [&](float sum, float x) { return weight == 0 ? sum : sum + weight * x; };
    sums = apply(add, sums, data(at.moved(positions[tap], size, inner)));
  }
  return sums;
}

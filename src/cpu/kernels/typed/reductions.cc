// Reductions, running sums, and the search for extremes.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/typed/reductions.cc"
#include <hwy/foreach_target.h>

#include <bit>
#include <limits>

#include "base/range.h"
#include "cpu/kernels/typed/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::typed::HWY_NAMESPACE {
namespace {

template <Reduction kReduction, class T>
struct Reducer {
  using Element = Stored<T>;

  static constexpr Element identity() {
    using Limits = std::numeric_limits<Element>;
    if (kReduction == Reduction::kSum) return 0;
    if constexpr (Limits::has_infinity) return kReduction == Reduction::kMin ? Limits::infinity() : -Limits::infinity();
    return kReduction == Reduction::kMin ? Limits::max() : Limits::min();
  }

  static HWY_INLINE Element combine(Element a, Element b) {
    if (kReduction == Reduction::kSum) return static_cast<Element>(a + b);
    return kReduction == Reduction::kMin ? lesser(a, b) : greater(a, b);
  }

  static HWY_INLINE Element finish(Element total, double divisor) {
    if constexpr (std::is_floating_point_v<T>) return total / static_cast<T>(divisor);
    return static_cast<T>(total);
  }

  /// Halves the number of totals until one is left.
  template <int64_t kCount>
  static HWY_INLINE Element fold(const Element* totals) {
    if constexpr (kCount == 1) {
      return *totals;
    } else {
      std::array<Element, kCount / 2> halves;
      RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kCount / 2; ++i) halves[i] = combine(totals[i], totals[i + kCount / 2]);
      return fold<kCount / 2>(halves.data());
    }
  }

  static HWY_INLINE Element of_row(const Element* row, int64_t count) {
    constexpr int64_t kChunk = kLanesOf<T>;
    Element total = identity();
    int64_t first = 0;
    if (count >= kChunk) {
      std::array<Element, kChunk> totals;
      totals.fill(identity());
      // Only the last of these four steps waits for the round before.
      for (; first + 4 * kChunk <= count; first += 4 * kChunk) {
        RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kChunk; ++i) {
          totals[i] = combine(totals[i], of_four(row + first + i, kChunk));
        }
      }
      for (; first + kChunk <= count; first += kChunk) {
        RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kChunk; ++i) totals[i] = combine(totals[i], row[first + i]);
      }
      total = fold<kChunk>(totals.data());
    }
    one_by_one(first, count, [&](int64_t i) RUNNEL_INLINE { total = combine(total, row[i]); });
    return total;
  }

  static HWY_INLINE Element of_four(const Element* first, int64_t stride) {
    return combine(combine(first[0], first[stride]), combine(first[2 * stride], first[3 * stride]));
  }

  static void rows(AnyRows input, Extent extent, double divisor, void* results) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      static_cast<Element*>(results)[row] = finish(of_row(input.as<Element>().row(row), extent.columns), divisor);
    }
  }

  /// Reads along the rows, as the prefetcher likes.
  static HWY_NOINLINE void reduce_columns(const Element* __restrict input, int64_t stride, Extent extent,
                                          double divisor, Element* __restrict totals) {
    const auto for_each_column = [=](const auto& body)
                                     RUNNEL_INLINE { for_each_index<kLanesOf<T>>(extent.columns, body); };
    for_each_column([=](int64_t i) RUNNEL_INLINE { totals[i] = identity(); });
    int64_t left = extent.rows;
    for (; left >= 4; left -= 4, input += 4 * stride) {
      for_each_column([=](int64_t i) RUNNEL_INLINE { totals[i] = combine(totals[i], of_four(input + i, stride)); });
    }
    for (; left > 0; --left, input += stride) {
      for_each_column([=](int64_t i) RUNNEL_INLINE { totals[i] = combine(totals[i], input[i]); });
    }
    for_each_column([=](int64_t i) RUNNEL_INLINE { totals[i] = finish(totals[i], divisor); });
  }

  static void columns(AnyRows input, Extent extent, double divisor, void* results) {
    reduce_columns(input.as<Element>().data, input.stride, extent, divisor, static_cast<Element*>(results));
  }
};

/// Floats are summed in float64, since every partial sum is a result.
template <class T>
HWY_NOINLINE void scan_columns(const T* __restrict input, int64_t stride, Extent extent, T* __restrict results) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  constexpr auto kNothing = static_cast<Total>(-0.0);  // Which, unlike 0, changes nothing that it is added to.
  std::array<Total, 1024> totals;
  if (stride == 1) {
    // Apart from the additions, which wait for each other, the conversions take vectors.
    Total total = kNothing;
    for (int64_t first = 0; first < extent.rows; first += std::ssize(totals)) {
      const int64_t count = std::min(extent.rows - first, std::ssize(totals));
      cover_indices<kLanesOf<T>>(count, [&](int64_t i) RUNNEL_INLINE { totals[i] = input[first + i]; });
      for (int64_t i = 0; i < count; ++i) totals[i] = total += totals[i];
      cover_indices<kLanesOf<T>>(count,
                                 [&](int64_t i) RUNNEL_INLINE { results[first + i] = static_cast<T>(totals[i]); });
    }
    return;
  }
  for (int64_t first = 0; first < extent.columns; first += std::ssize(totals)) {
    const int64_t count = std::min(extent.columns - first, std::ssize(totals));
    std::fill_n(totals.begin(), count, kNothing);
    for (int64_t row = 0, start = first; row < extent.rows; ++row, start += stride) {
      for_each_index<kLanesOf<T>>(
          count, [&](int64_t i) RUNNEL_INLINE { results[start + i] = static_cast<T>(totals[i] += input[start + i]); });
    }
  }
}

template <class T>
void scan(AnyRows input, Extent extent, void* results) {
  scan_columns<T>(input.as<T>().data, input.stride, extent, static_cast<T*>(results));
}

Scan find_scan(DType dtype) {
  return for_type<int32_t, int64_t, float, double>(dtype, []<class T>() -> Scan { return scan<Ring<T>>; });
}

/// Elements are compared through integer keys, of which the largest is sought.
template <class T>
struct Searcher {
  using Key = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  using Element = std::conditional_t<std::is_floating_point_v<T>, Key, T>;
  static constexpr Key kLeast = std::numeric_limits<Key>::min();
  static constexpr Key kMost = std::numeric_limits<Key>::max();

  /// `flip` has all bits set to reverse the order, or none.
  static HWY_INLINE Key key(Element element, Key flip) {
    if constexpr (std::is_floating_point_v<T>) {
      const Key size = element & kMost;
      const Key number = element < 0 ? -size : size;
      return (size > std::bit_cast<Key>(std::numeric_limits<T>::infinity()) ? kMost : number) ^ flip;
    } else {
      return element ^ flip;
    }
  }

  static constexpr int64_t kCount = kLanesOf<Element>;
  static constexpr int64_t kChunk = 4 * kCount;  // So that few steps wait for the last.

  static HWY_INLINE Key best_of(const Element* row, int64_t count, Key flip) {
    Key best = kLeast;
    for (int64_t i = 0; i < count; ++i) best = greater(best, key(row[i], flip));
    return best;
  }

  /// Of a key that is among the first `count`, which are no more than a chunk.
  static HWY_INLINE int64_t first_place(const Element* row, Key count, Key flip, Key wanted) {
    Key place = count;
    RUNNEL_KEEP_LOOP for (Key i = 0; i < count; ++i) place = lesser(place, key(row[i], flip) == wanted ? i : count);
    return place;
  }

  /// Finds the largest `score(element)`, and the start of the first chunk that has it. Each lane notes its own first
  /// chunk, so that only one is read again. The last chunk overlaps the one before.
  template <class Score>
  static HWY_INLINE std::pair<Score, int64_t> best_chunk(const Element* row, int64_t count, const auto& score) {
    const auto start_of = [=](Key chunk) RUNNEL_INLINE { return std::min(chunk * kChunk, count - kChunk); };
    const auto larger = [](Score a, Score b) RUNNEL_INLINE { return a > b ? a : b; };
    std::array<Score, kCount> best;
    std::array<Score, kCount> sums{};  // NaN if any score is.
    std::array<Key, kCount> chunks{};
    best.fill(Reducer<Reduction::kMax, Score>::identity());
    for (Key chunk = 0; chunk * kChunk < count; ++chunk) {
      const Element* first = row + start_of(chunk);
      RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kCount; ++i) {
        const auto at = [=](int part) RUNNEL_INLINE { return score(first[part * kCount + i]); };
        const Score most = larger(larger(at(0), at(1)), larger(at(2), at(3)));
        if constexpr (std::is_floating_point_v<Score>) sums[i] += (at(0) + at(1)) + (at(2) + at(3));
        chunks[i] = most > best[i] ? chunk : chunks[i];
        best[i] = larger(best[i], most);
      }
    }
    RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kCount; ++i) best[i] = std::isnan(sums[i]) ? sums[i] : best[i];
    const Score top = Reducer<Reduction::kMax, Score>::template fold<kCount>(best.data());
    Key earliest = kMost;
    RUNNEL_KEEP_LOOP for (int64_t i = 0; i < kCount; ++i) {
      earliest = lesser(earliest, chunks[i] | (best[i] < top ? kMost : 0));
    }
    return {top, start_of(earliest)};
  }

  static HWY_INLINE int64_t in_row(const Element* row, int64_t count, Key flip) {
    if (count < kChunk) return first_place(row, static_cast<Key>(count), flip, best_of(row, count, flip));
    if constexpr (std::is_floating_point_v<T>) {
      // Floats compare in half the time of keys, but leave NaN unordered and take tiny numbers for zero.
      const Key sign = flip & kLeast;
      const auto [top, start] =
          best_chunk<T>(row, count, [=](Element x) RUNNEL_INLINE { return std::bit_cast<T>(x ^ sign); });
      const Key wanted = key(std::bit_cast<Key>(top) ^ sign, flip);
      if (std::abs(top) > 0) return start + first_place(row + start, kChunk, flip, wanted);
    }
    const auto [top, start] = best_chunk<Key>(row, count, [=](Element x) RUNNEL_INLINE { return key(x, flip); });
    return start + first_place(row + start, kChunk, flip, top);
  }

  static void rows(AnyRows input, Extent extent, bool largest, int64_t* positions) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      positions[row] = in_row(input.as<Element>().row(row), extent.columns, largest ? 0 : -1);
    }
  }

  static HWY_NOINLINE void in_columns(const Element* __restrict input, int64_t stride, Extent extent, Key flip,
                                      Key* __restrict best, int64_t* __restrict positions) {
    std::fill_n(best, extent.columns, kLeast);
    std::fill_n(positions, extent.columns, 0);
    for (int64_t row = 0; row < extent.rows; ++row, input += stride) {
      cover_indices<kLanesOf<Element>>(extent.columns, [=](int64_t i) RUNNEL_INLINE {
        const Key candidate = key(input[i], flip);
        positions[i] = greater(positions[i], candidate > best[i] ? row : 0);
        best[i] = greater(best[i], candidate);
      });
    }
  }

  static void columns(AnyRows input, Extent extent, bool largest, int64_t* positions) {
    std::array<Key, 512> best;
    for (int64_t first = 0; first < extent.columns; first += std::ssize(best)) {
      in_columns(input.as<Element>().data + first, input.stride,
                 {extent.rows, std::min(extent.columns - first, std::ssize(best))}, largest ? 0 : -1, best.data(),
                 positions + first);
    }
  }
};

/// The search for a position is quicker than comparisons that carry NaN along, which serve where it has met one.
template <Reduction kReduction>
void float64_extremes(AnyRows input, Extent extent, double divisor, void* results) {
  using Search = Searcher<double>;
  constexpr double kSign = kReduction == Reduction::kMax ? 1 : -1;
  const auto score = [](int64_t bits) RUNNEL_INLINE { return kSign * std::bit_cast<double>(bits); };
  if (extent.columns < Search::kChunk) return Reducer<kReduction, double>::rows(input, extent, divisor, results);
  for (int64_t row = 0; row < extent.rows; ++row) {
    double& result = static_cast<double*>(results)[row];
    result = kSign * Search::best_chunk<double>(input.as<int64_t>().row(row), extent.columns, score).first;
    if (std::isnan(result)) Reducer<kReduction, double>::rows(input.from(row), {1, extent.columns}, divisor, &result);
  }
}

template <Reduction kReduction, class T>
Reducers reducers_of() {
  using Plain = Reducer<kReduction, T>;
  if constexpr (std::is_same_v<T, float>) {
    return {nullptr, Plain::columns};  // The main table has better ones for its rows.
  } else if constexpr (std::is_same_v<T, double> && kReduction != Reduction::kSum) {
    return {float64_extremes<kReduction>, Plain::columns};
  } else {
    return {Plain::rows, Plain::columns};
  }
}

Reducers reducers(Reduction reduction, DType dtype) {
  return for_type<bool, int8_t, uint8_t, int32_t, int64_t, float, double>(dtype, [=]<class T>() {
    if constexpr (sizeof(T) > 1) {
      if (reduction == Reduction::kSum) return reducers_of<Reduction::kSum, Ring<T>>();
    }
    if (reduction == Reduction::kMin) return reducers_of<Reduction::kMin, T>();
    return reduction == Reduction::kMax ? reducers_of<Reduction::kMax, T>() : Reducers{};
  });
}

Searches searches(DType dtype) {
  return for_type<int8_t, uint8_t, int32_t, int64_t, float, double>(
      dtype, []<class T>() { return Searches{Searcher<T>::rows, Searcher<T>::columns}; });
}

void add_reduction_kernels(Kernels& kernels) {
  kernels.reducers = reducers;
  kernels.scan = find_scan;
  kernels.searches = searches;
}

}  // namespace
}  // namespace runnel::cpu::typed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu::typed {
RUNNEL_EXPORT_KERNELS(add_reduction_kernels)
}  // namespace runnel::cpu::typed
#endif

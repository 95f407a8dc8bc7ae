// Exact products of codes through AVX2's 16-bit sums of bytes. See grades.h.
#if defined(RUNNEL_CPU_KERNELS_GRADED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_CPU_KERNELS_GRADED_INL_H
#undef RUNNEL_CPU_KERNELS_GRADED_INL_H
#else
#define RUNNEL_CPU_KERNELS_GRADED_INL_H
#endif

#include "cpu/kernels/codes-inl.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

HWY_INLINE Ints shortfalls(Grades grades, int vector) {
  return load_ints(grades.shortfalls() + vector * kLanes, Whole{});
}

HWY_INLINE int64_t steps_of(const PanelProduct& p) { return std::max<int64_t>(std::ssize(p.runs), 1) * p.run_length; }

/// Saved grades may hold anything, hence the clamps.
HWY_INLINE void plan_steps(const PanelProduct& p, Grades grades) {
  const int64_t steps = steps_of(p);
  int64_t end = 0;
  RUNNEL_UNROLL for (int grade = 0; grade < kGradeCount; ++grade) {
    end += std::min<int64_t>(grades.counts()[grade], steps - end) & -group_size(grade);
    p.plan.ends()[grade] = end;
  }
  const auto last = static_cast<uint32_t>(steps - 1);
  const uint32_t* HWY_RESTRICT places = grades.places();
  int64_t* HWY_RESTRICT starts = p.plan.starts();
  if (p.runs.size() <= 1) {
    for (int64_t i = 0; i < steps; ++i) starts[i] = kWord * std::min(places[i], last);
  } else {
    for (int64_t i = 0; i < steps; ++i) starts[i] = p.runs[std::min(places[i], last)];
  }
}

#if HWY_TARGET == HWY_AVX2

// The assembly keeps each sum in one register, and the instructions in order. GCC would make all the products first,
// and spill them.

/// The sums of neighbouring products, in 16 bits.
HWY_INLINE Ints multiply_bytes(Ints unsigned_bytes, Ints signed_bytes) {
  Ints halves;
  asm volatile("vpmaddubsw %2, %1, %0" : "=x"(halves.raw) : "x"(unsigned_bytes.raw), "x"(signed_bytes.raw));
  return halves;
}

/// The same of int16, in 32 bits.
HWY_INLINE Ints multiply_halves(Ints a, Ints b) {
  Ints words;
  asm volatile("vpmaddwd %2, %1, %0" : "=x"(words.raw) : "x"(a.raw), "x"(b.raw));
  return words;
}

HWY_INLINE void add_halves(Ints& halves, Ints more) {
  asm volatile("vpaddw %1, %0, %0" : "+x"(halves.raw) : "x"(more.raw));
}

HWY_INLINE void add_words(Ints& sums, Ints more) { asm volatile("vpaddd %1, %0, %0" : "+x"(sums.raw) : "x"(more.raw)); }

HWY_INLINE Ints widened(Ints halves) { return {_mm256_madd_epi16(halves.raw, _mm256_set1_epi16(1))}; }

/// A vector that stays in memory, for where no register is left.
template <uint32_t kBits>
HWY_ALIGN constexpr std::array<uint32_t, kLanes> kInMemory = {kBits, kBits, kBits, kBits, kBits, kBits, kBits, kBits};

/// For any weights. A weight's magnitude times a - 128, or times 127 - a where it is negative, is too small to
/// saturate. That falls short of the product by 128 or 127 times the weight.
struct FlippedDot {
  static constexpr int kRegistersEach = 2;
  static constexpr int kLeftOffset = 0;

  struct Weights {
    Ints magnitudes;
    Ints flips;
  };

  static HWY_INLINE Ints left(Ints words) { return words; }

  static HWY_INLINE Weights right(Ints words) {
    Ints flips;  // 0x7F for a negative weight, and else 0x80.
    asm("vpcmpgtb %2, %1, %0\nvpxor %3, %0, %0"
        : "=x"(flips.raw)
        : "x"(words.raw), "m"(kInMemory<0xFFFFFFFF>), "m"(kInMemory<0x7F7F7F7F>));
    return {{_mm256_abs_epi8(words.raw)}, flips};
  }

  static HWY_INLINE void add(Ints& sums, Ints a, const Weights& b) {
    add_words(sums, widened(multiply_bytes(b.magnitudes, hn::Xor(a, b.flips))));
  }
};

/// Fewer rows ready the large vectors as they go.
inline constexpr int kLeastReadiedRows = 3;

/// Follows `plan_steps`.
HWY_INLINE void ready_large_steps(const PanelProduct& p) {
  if (p.extent.rows < kLeastReadiedRows) return;
  const int64_t vectors = p.plan.ends()[kSecondLarge] * ceil_div(p.extent.columns, kLanes);
  const float* from = p.b;
  float* to = p.plan.readied(steps_of(p));
  for (int64_t i = 0; i < vectors; ++i, from += kLanes, to += 2 * kLanes) {
    const FlippedDot::Weights readied = FlippedDot::right(load_ints(from, Whole{}));
    store_ints(readied.magnitudes, to, Whole{});
    store_ints(readied.flips, to + kLanes, Whole{});
  }
}

/// Takes a tile through the steps of a graded panel, once they are planned and readied. `Dot` is for large vectors.
template <class Dot, int kRows, int kVectors>
class GradedSteps {
 public:
  using Sums = Ints[kRows][kVectors];

  HWY_INLINE GradedSteps(GradePlan plan, const float* readied, const float* b, const RowPointers<kRows, uint8_t>& a,
                         Lookahead& ahead)
      : plan_(plan), a_(a), b_(b), readied_(readied), ahead_(ahead) {}

  HWY_INLINE void add_to(Sums& sums) {
    add_singly<true, false>(kFirstLarge, sums);
    if constexpr (kVectors == 2) {
      add_singly<true, true>(kBothLarge, sums);
      add_singly<false, true>(kSecondLarge, sums);
    }
    add_singly<false, false>(kAlone, sums);
    for (const int64_t end = end_of(kInTwos); next_ < end;) {
      const Step first = take();
      const Step second = take();
      for_each([&](int r, int v) RUNNEL_INLINE {
        Ints halves = products(first, r, v);
        add_halves(halves, products(second, r, v));
        asm volatile("vpmaddwd %1, %0, %0" : "+x"(halves.raw) : "m"(kInMemory<0x00010001>));
        add_words(sums[r][v], halves);
      });
    }
    if (next_ < end_of(kInEights)) add_long_groups(sums);
  }

 private:
  struct Step {
    int64_t k;
    Ints weights[kVectors];
  };

  static HWY_INLINE void for_each(const auto& visit) {
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) { RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) visit(r, v); }
  }

  HWY_INLINE int64_t end_of(int grade) const { return plan_.ends()[grade]; }

  HWY_INLINE Step take() {
    Step step{plan_.starts()[next_++], {}};
    keep_in_one_register(next_);
    ahead_.template advance<kRows, 1>(b_, kVectors * kLanes);
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) step.weights[v] =
        as_ints(in_register(Whole::load(b_ + v * kLanes)));
    b_ += kVectors * kLanes;
    keep_in_one_register(b_);
    return step;
  }

  HWY_INLINE Ints codes(const Step& step, int r) const { return splat_word(a_.row(r) + step.k); }
  HWY_INLINE Ints products(const Step& step, int r, int v) const {
    return multiply_bytes(codes(step, r), step.weights[v]);
  }

  HWY_INLINE typename Dot::Weights ready(const Step& step, int v) const {
    if (kRows < kLeastReadiedRows) return Dot::right(step.weights[v]);
    const float* pair = readied_ + 2 * v * kLanes;
    return {as_ints(in_register(Whole::load(pair))), as_ints(in_register(Whole::load(pair + kLanes)))};
  }

  template <bool kFirstIsLarge, bool kSecondIsLarge>
  HWY_INLINE void add_singly(Grade grade, Sums& sums) {
    for (const int64_t end = end_of(grade); next_ < end;) {
      const Step step = take();
      const typename Dot::Weights readied[] = {ready(step, 0), ready(step, kVectors - 1)};
      if (kFirstIsLarge || kSecondIsLarge) {
        readied_ += 2 * kVectors * kLanes;
        keep_in_one_register(readied_);
      }
      for_each([&](int r, int v) RUNNEL_INLINE {
        if (v == 0 ? kFirstIsLarge : kSecondIsLarge) return Dot::add(sums[r][v], codes(step, r), readied[v]);
        add_words(sums[r][v], widened(products(step, r, v)));
      });
    }
  }

  /// The 16-bit sums take the registers, and the others wait in memory.
  HWY_INLINE void add_long_groups(Sums& sums) {
    HWY_ALIGN int32_t waiting[kRows][kVectors][kLanes];
    for_each([&](int r, int v) RUNNEL_INLINE { hn::Store(sums[r][v], kIntTag, waiting[r][v]); });
    for (int grade = kInFours; grade < kGradeCount; ++grade) {
      for (const int64_t end = end_of(grade); next_ < end;) {
        const int64_t group_end = next_ + group_size(grade);
        Sums halves;
        const Step first = take();
        for_each([&](int r, int v) RUNNEL_INLINE { halves[r][v] = products(first, r, v); });
        do {
          const Step step = take();
          for_each([&](int r, int v) RUNNEL_INLINE { add_halves(halves[r][v], products(step, r, v)); });
        } while (next_ < group_end);
        asm("" : "+m"(waiting));
        for_each([&](int r, int v) RUNNEL_INLINE {
          hn::Store(hn::Load(kIntTag, waiting[r][v]) + widened(halves[r][v]), kIntTag, waiting[r][v]);
        });
      }
    }
    asm("" : "+m"(waiting));
    for_each([&](int r, int v) RUNNEL_INLINE { sums[r][v] = hn::Load(kIntTag, waiting[r][v]); });
  }

  GradePlan plan_;
  const RowPointers<kRows, uint8_t>& a_;
  const float* b_;
  const float* readied_;
  int64_t next_ = 0;
  Lookahead& ahead_;
};

template <class Dot>
constexpr bool kIsGraded = std::is_same_v<Dot, FlippedDot>;

#else

template <class Dot, int kRows, int kVectors>
class GradedSteps;

template <class Dot>
constexpr bool kIsGraded = false;

#endif

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

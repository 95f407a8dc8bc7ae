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

/// Saved grades may hold anything, hence the clamp.
HWY_INLINE void find_step_starts(const PanelProduct& p, Grades grades) {
  const int64_t steps = steps_of(p);
  const auto last = static_cast<uint32_t>(steps - 1);
  const uint32_t* HWY_RESTRICT places = grades.places();
  int64_t* HWY_RESTRICT starts = p.step_starts;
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

/// Takes a tile through the steps of a graded panel, after `find_step_starts`. `Dot` is for large vectors.
template <class Dot, int kRows, int kVectors>
class GradedSteps {
 public:
  using Sums = Ints[kRows][kVectors];

  HWY_INLINE GradedSteps(const PanelProduct& p, const float* b, Grades grades, const RowPointers<kRows, uint8_t>& a,
                         Lookahead& ahead)
      : grades_(grades), a_(a), b_(b), next_(p.step_starts), end_(next_ + steps_of(p)), ahead_(ahead) {}

  HWY_INLINE void add_to(Sums& sums) {
    add_singly<true, false>(kFirstLarge, sums);
    if constexpr (kVectors == 2) {
      add_singly<true, true>(kBothLarge, sums);
      add_singly<false, true>(kSecondLarge, sums);
    }
    add_singly<false, false>(kAlone, sums);
    for (const int64_t* end = end_of(kInTwos); next_ < end;) {
      const Step first = take();
      const Step second = take();
      for_each([&](int r, int v) RUNNEL_INLINE {
        Ints halves = products(first, r, v);
        add_halves(halves, products(second, r, v));
        asm volatile("vpmaddwd %1, %0, %0" : "+x"(halves.raw) : "m"(kInMemory<0x00010001>));
        add_words(sums[r][v], halves);
      });
    }
    if (next_ < end_) add_long_groups(sums);
  }

 private:
  struct Step {
    int64_t k;
    Ints weights[kVectors];
  };

  static HWY_INLINE void for_each(const auto& visit) {
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) { RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) visit(r, v); }
  }

  /// Of whole groups, whatever the count says.
  HWY_INLINE const int64_t* end_of(int grade) const {
    const int64_t count = std::min<int64_t>(grades_.counts()[grade], end_ - next_);
    return next_ + (count & -group_size(grade));
  }

  HWY_INLINE Step take() {
    Step step{*next_++, {}};
    ahead_.template advance<kRows, 1>(b_, kVectors * kLanes);
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) step.weights[v] =
        as_ints(in_register(Whole::load(b_ + v * kLanes)));
    b_ += kVectors * kLanes;
    return step;
  }

  HWY_INLINE Ints codes(const Step& step, int r) const { return splat_word(a_.row(r) + step.k); }
  HWY_INLINE Ints products(const Step& step, int r, int v) const {
    return multiply_bytes(codes(step, r), step.weights[v]);
  }

  template <bool kFirstIsLarge, bool kSecondIsLarge>
  HWY_INLINE void add_singly(Grade grade, Sums& sums) {
    for (const int64_t* end = end_of(grade); next_ < end;) {
      const Step step = take();
      const typename Dot::Weights readied[] = {Dot::right(step.weights[0]), Dot::right(step.weights[kVectors - 1])};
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
      for (const int64_t* end = end_of(grade); next_ < end;) {
        const int64_t* group_end = next_ + group_size(grade);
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

  Grades grades_;
  const RowPointers<kRows, uint8_t>& a_;
  const float* b_;
  const int64_t* next_;
  const int64_t* end_;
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

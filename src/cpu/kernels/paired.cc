// The paired micro-kernel, for processors whose vector adders are separate from their multipliers.
//
// Since a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, and the last two terms are sums over a row and over a
// column, three steps of the depth take two multiply-adds and two additions rather than three multiply-adds. That keeps
// all four units busy. It is accurate only for operands of like magnitude, which is what balancing is for.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/paired.cc"
#include <hwy/foreach_target.h>

#include <bit>

#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

/// For a panel that holds floats already.
struct NoWidening {
  explicit NoWidening(const PanelProduct& /*p*/) {}
  HWY_INLINE void keep_ahead_of(int64_t /*k*/) const {}
};

/// Makes a panel's floats just ahead of the first tile that reads them, where the stores hide behind the arithmetic.
template <class Half>
class Widening {
 public:
  HWY_INLINE explicit Widening(const PanelProduct& p)
      : halves_(reinterpret_cast<const Half*>(p.widening->panel.words + p.widening->words.begin * kWidth)),
        floats_(p.widening->to),
        depth_(p.run_length),
        row_factors_(p.widening->row_factors + 2 * p.widening->words.begin),
        column_factors_{Whole::load(p.widening->column_factors), Whole::load(p.widening->column_factors + kLanes)} {
    for (int64_t k = 0; k < kLead; ++k) widen(k);
  }

  /// For each whole triple.
  HWY_INLINE void keep_ahead_of(int64_t k) const {
    RUNNEL_UNROLL for (int step = 0; step < 3; ++step) widen(k + kLead + step);
  }

 private:
  static constexpr int64_t kWidth = Kernels::kPairedVectors * kLanes;
  static constexpr int64_t kLead = 12;

  HWY_INLINE void widen(int64_t k) const {
    if (k >= depth_) return;
    RUNNEL_UNROLL for (int v = 0; v < Kernels::kPairedVectors; ++v) {
      const int64_t at = k * kWidth + v * kLanes;
      Whole::store(load_halves(halves_ + at) * splat(row_factors_[k]) * column_factors_[v], floats_ + at);
    }
  }

  const Half* halves_;
  float* floats_;
  int64_t depth_;
  const float* row_factors_;
  Vec column_factors_[Kernels::kPairedVectors];
};

struct PairedKernel {
  static constexpr int kMostVectors = Kernels::kPairedVectors;
  static constexpr int tile_rows(int vectors) { return kRegisters == 32 || vectors == 1 ? 8 : 4; }
  static constexpr int kLookaheadsPerTriple = kLanes == 16 ? 3 : 1;
  static constexpr int64_t lookaheads(int /*vectors*/, int64_t depth) {
    return kRegisters == 16 ? ceil_div(depth, 6) : ceil_div(depth, 3) * kLookaheadsPerTriple;
  }

  // The assembly keeps each sum in one register and the additions between the multiply-adds. GCC's own order is a
  // sixth slower.
  static HWY_INLINE void multiply_add(Vec& sum, Vec a, Vec b) {
    asm volatile("vfmadd231ps %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void add_triple(const RowPointers<kRows>& a, int64_t k, const float* b,
                                    Vec (&sums)[kRows][kVectors]) {
    const auto weight = [&](int step, int v) RUNNEL_INLINE { return Whole::load(b + (step * kVectors + v) * kLanes); };
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* x = a.row(r) + k;
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec first = splat(x[0]) + weight(1, v);
        const Vec second = splat(x[1]) + weight(0, v);
        if (kRegisters == 32) multiply_add(sums[r][v], splat(x[2]), weight(2, v));
        multiply_add(sums[r][v], first, second);
      }
    }
    RUNNEL_UNROLL for (int r = 0; r < kRows && kRegisters != 32; ++r) {  // No room for these weights before.
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) multiply_add(sums[r][v], splat(a.row(r)[k + 2]), weight(2, v));
    }
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void start_sums(const float* column_pair_sums, const RowFacts* facts,
                                    Vec (&sums)[kRows][kVectors]) {
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec column = hn::Neg(Whole::load(column_pair_sums + v * kLanes));
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = column - splat(facts[r].pair_sum);
    }
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void undo_row_scales(const RowFacts* facts, Vec (&sums)[kRows][kVectors]) {
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      RUNNEL_UNROLL for (Vec& sum : sums[r]) sum *= splat(facts[r].scale);
    }
  }

  template <int kRows, int kVectors, class Widener = NoWidening>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    const Widener widener(p);
    Lookahead ahead = lookahead;
    const int64_t depth = p.run_length;
    const int64_t whole_triples = depth / 3 * 3;
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      prefetch_tile<kRows, kVectors>(p, first_row);
      const RowFacts* facts = p.row_facts + first_row;
      Vec sums[kRows][kVectors];
      start_sums(p.column_pair_sums, facts, sums);

      const RowPointers<kRows> a(p.a.as<float>().from(first_row));
      const float* b = p.b;
      int64_t k = 0;
      if constexpr (kRegisters == 16 && kRows > 2 && std::is_same_v<Widener, NoWidening>) {
        // With so few registers the loop is bound by its count of instructions, so two triples share what they can.
        for (; k + 3 < whole_triples; k += 6, b += 6 * kVectors * kLanes) {
          keep_in_one_register(k);
          ahead.advance<kRows, 1>(b, 0);
          add_triple(a, k, b, sums);
          add_triple(a, k + 3, b + 3 * kVectors * kLanes, sums);
        }
      }
      for (; k < whole_triples; k += 3, b += 3 * kVectors * kLanes) {
        keep_in_one_register(k);
        ahead.advance<kRows, kLookaheadsPerTriple>(b, 3 * kVectors * kLanes);
        add_triple(a, k, b, sums);
        widener.keep_ahead_of(k);
      }
      for (; k < depth; ++k, b += kVectors * kLanes) add_products(a, k, b, sums);

      undo_row_scales(facts, sums);
      finish_tile(p, first_row, sums);
    }
    lookahead = ahead;
  }

  static HWY_NOINLINE void multiply_twins(const PanelProduct& p) {
    constexpr int64_t kWidth = 2 * kLanes;
    const RowPointers<1> a(p.a.as<float>());
    Vec sums[2][1][2];
    start_sums(p.column_pair_sums, p.row_facts, sums[0]);
    start_sums(p.column_pair_sums + kWidth, p.row_facts, sums[1]);
    int64_t k = 0;
    for (; k + 3 <= p.run_length; k += 3) {
      add_triple(a, k, p.b + k * kWidth, sums[0]);
      add_triple(a, k, p.twin + k * kWidth, sums[1]);
    }
    for (; k < p.run_length; ++k) {
      add_products(a, k, p.b + k * kWidth, sums[0]);
      add_products(a, k, p.twin + k * kWidth, sums[1]);
    }
    undo_row_scales(p.row_facts, sums[0]);
    undo_row_scales(p.row_facts, sums[1]);
    finish_twins(p, sums[0], sums[1]);
  }
};

void multiply_paired(const PanelProduct& p) {
  if (kTakesTwinPanels && p.twin != nullptr) return PairedKernel::multiply_twins(p);
  Tiling<PairedKernel>::run(p);
}

template <class Half>
void widen_and_multiply(const PanelProduct& p) {
  constexpr int kRows = PairedKernel::tile_rows(Kernels::kPairedVectors);
  const int64_t tiles = ceil_div(p.extent.rows, kRows);
  Lookahead lookahead = Lookahead::over(p, tiles * PairedKernel::lookaheads(Kernels::kPairedVectors, p.run_length));
  PairedKernel::multiply<kRows, Kernels::kPairedVectors, Widening<Half>>(p, {0, kRows}, lookahead);
  if (tiles > 1) Tiling<PairedKernel>::run_rows(p, {kRows, p.extent.rows}, lookahead);
}

struct RowSums {
  float squares;
  float pairs;
};

HWY_INLINE RowSums measure_row(const BalanceRows& p, const float* x) {
  Vec squares[2] = {zero(), zero()};
  Vec pairs[2] = {zero(), zero()};
  const auto add = [&](int chain, int64_t k, Vec value, Vec next) RUNNEL_INLINE {
    const Vec scaled = value * Whole::load(p.factors + k);
    squares[chain] = hn::MulAdd(scaled, scaled, squares[chain]);
    pairs[chain] = hn::MulAdd(scaled, next * Whole::load(p.pair_factors + k), pairs[chain]);
  };
  int64_t k = 0;
  for (; k + 2 * kLanes < p.extent.columns; k += 2 * kLanes) {
    add(0, k, Whole::load(x + k), Whole::load(x + k + 1));
    add(1, k + kLanes, Whole::load(x + k + kLanes), Whole::load(x + k + kLanes + 1));
  }
  for (; k < p.extent.columns; k += kLanes) {
    const int64_t left = p.extent.columns - k;
    add(0, k, Part{std::min(left, kLanes)}.load(x + k), Part{std::min(left - 1, kLanes)}.load(x + k + 1));
  }
  return {sum_of_lanes(squares[0] + squares[1]), sum_of_lanes(pairs[0] + pairs[1])};
}

HWY_INLINE float power_of_two(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

void balance_rows(const BalanceRows& given) {
  const BalanceRows p = given;  // A copy, which the stores cannot alias.
  const float share = 1 / static_cast<float>(p.extent.columns);
  // Scaling a row waits for its sums. Taking a few rows through each pass together hides that wait.
  constexpr int64_t kTogether = 4;
  for (int64_t first = 0; first < p.extent.rows; first += kTogether) {
    const int64_t end = std::min(first + kTogether, p.extent.rows);
    std::array<float, kTogether> scales{};
    for (int64_t row = first; row < end; ++row) {
      const RowSums sums = measure_row(p, p.input.row(row));
      const float mean_square = sums.squares * share;
      const bool is_ordinary = mean_square > 1e-24F && mean_square < 1e24F && std::isfinite(sums.pairs);
      const int exponent = is_ordinary ? ((std::bit_cast<int>(mean_square) >> 23) - 126) >> 1 : 0;
      const float scale = scales[row - first] = power_of_two(-exponent);
      p.facts[row] = {sums.pairs * scale * scale, is_ordinary ? power_of_two(exponent) : 0};
    }
    for (int64_t row = first; row < end; ++row) {
      for_each_vector(p.extent.columns, [&](int64_t k, auto lanes) RUNNEL_INLINE {
        const Vec scaled = lanes.load(p.input.row(row) + k) * Whole::load(p.factors + k) * splat(scales[row - first]);
        lanes.store(scaled, p.output.row(row) + k);
      });
    }
  }
}

void add_paired_kernels(Kernels& kernels) {
  kernels.multiply_paired = multiply_paired;
  kernels.balance_rows = balance_rows;
  kernels.narrow[0].multiply_paired = widen_and_multiply<hwy::float16_t>;
  kernels.narrow[1].multiply_paired = widen_and_multiply<hwy::bfloat16_t>;
}

#else

void add_paired_kernels(Kernels& /*kernels*/) {}

#endif

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_paired_kernels)
}  // namespace runnel::cpu
#endif

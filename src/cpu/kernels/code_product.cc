// The micro-kernel for products of codes.
//
// It multiplies the codes as they are stored, and takes the zero points out afterwards:
//     sum (a - za)(b - zb) = sum a b - za sum b - zb sum (a - za)
// The compiler may not fuse multiplications with additions here, so that every instruction set rounds alike.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/code_product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/dots-inl.h"
#include "cpu/kernels/graded-inl.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

/// Rounded once, even where the processor has no such instruction.
HWY_INLINE Vec fused(Vec a, Vec b, Vec addend) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, addend);
#else
  std::array<std::array<float, kLanes>, 3> lanes;
  Whole::store(a, lanes[0].data());
  Whole::store(b, lanes[1].data());
  Whole::store(addend, lanes[2].data());
  for (int64_t i = 0; i < kLanes; ++i) {
    lanes[2][i] = static_cast<float>(double{lanes[0][i]} * lanes[1][i] + lanes[2][i]);
  }
  return Whole::load(lanes[2].data());
#endif
}

/// Gives `sums * scales + bias`.
template <int kVectors>
struct Scaling {
  Vec scales[kVectors];
  Vec bias[kVectors];

  HWY_INLINE explicit Scaling(const PanelProduct& p) {
    const PanelColumns<kVectors> columns(p);
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      scales[v] = p.scales != nullptr ? columns.load(p.scales, v) : splat(1);
      bias[v] = p.bias != nullptr ? columns.load(p.bias, v) : zero();
    }
  }

  HWY_INLINE Vec operator()(Ints sums, int v) const { return fused(to_floats(sums), scales[v], bias[v]); }
};

/// Narrow rows are rounded several at a time, to fill a vector of bytes.
template <int kVectors>
constexpr int kRowsTogether = 4 / kVectors;

/// Stores as codes what `steps(row, vector)` gives for that many rows, or for those of them within the extent.
template <int kVectors>
HWY_INLINE void round_rows(const ByteRounding& round, CodeRows to, Extent extent, const auto& steps) {
  constexpr int kTogether = kRowsTogether<kVectors>;
  Vec values[4];
  RUNNEL_UNROLL for (int i = 0; i < kTogether * kVectors; ++i) values[i] = steps(i / kVectors, i % kVectors);
  if (kVectors == 3) values[3] = values[2];
  round.store<kTogether>(values, to, {std::min<int64_t>(kTogether, extent.rows), extent.columns});
}

/// The commonest way to finish, which is quick enough for a trip through memory to show.
template <int kVectors>
class TileRounding {
 public:
  // Not inlined, so that it waits in memory and leaves the registers to the sums.
  HWY_NOINLINE explicit TileRounding(const PanelProduct& p)
      : suits_(p.sums.encoding->dtype == DType::kUint8 && p.addend.data == nullptr),
        scaled_(p),
        round_(suits_ ? p.bounds : Bounds{0, 0}, p.sums.encoding->zero_point),
        c_(p.c.as<uint8_t>()),
        columns_(p.extent.columns) {}

  bool suits() const { return suits_; }

  template <int kRows>
  HWY_INLINE void finish(int64_t first_row, const Ints (&sums)[kRows][kVectors]) const {
    finish_from<0>(c_.from(first_row), columns_, sums);
  }

 private:
  // A recursion, since GCC unrolls a loop too late to keep the sums in registers.
  template <int kFirst, int kRows>
  HWY_INLINE void finish_from(CodeRows c, int64_t columns, const Ints (&sums)[kRows][kVectors]) const {
    round_rows<kVectors>(round_, c, {kRows - kFirst, columns}, [&](int r, int v) RUNNEL_INLINE {
      return scaled_(sums[kFirst + r < kRows ? kFirst + r : kFirst][v], v);
    });
    constexpr int kStep = kRowsTogether<kVectors>;
    if constexpr (kFirst + kStep < kRows) finish_from<kFirst + kStep>({c.row(kStep), c.stride}, columns, sums);
  }

  bool suits_;
  Scaling<kVectors> scaled_;
  ByteRounding round_;
  CodeRows c_;
  int64_t columns_;
};

/// Sums that wait in memory to be finished. The finishing code is then compiled once for each width, not for each tile.
template <int kVectors>
class PendingSums {
 public:
  explicit PendingSums(int64_t first_row) : rows_{first_row, first_row} {}

  template <int kRows>
  HWY_INLINE void add(const Ints (&sums)[kRows][kVectors]) {
    int32_t* next = row(rows_.end);
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v)
          hn::Store(sums[r][v], kIntTag, next + (r * kVectors + v) * kLanes);
    }
    rows_.end += kRows;
  }

  bool are_enough() const { return rows_.size() * kVectors >= kEnough; }

  HWY_NOINLINE void finish(const PanelProduct& p) {
    switch (p.sums.encoding->dtype) {
      case DType::kInt32: store_sums(p); break;
      case DType::kFloat32: store_floats(p); break;
      default: p.addend.data == nullptr ? store_rounded(p) : store_with_residual(p);
    }
    rows_.begin = rows_.end;
  }

 private:
  static constexpr int kEnough = HWY_TARGET == HWY_AVX2 ? 48 : 20;

  int32_t* row(int64_t index) { return sums_ + (index - rows_.begin) * kVectors * kLanes; }

  HWY_INLINE Ints sums_at(int64_t r, int v) { return hn::Load(kIntTag, row(r) + v * kLanes); }

  /// Calls `visit(row, vector, lanes)` for each vector.
  template <class Visitor>
  HWY_INLINE void for_each(const PanelProduct& p, const Visitor& visit) {
    const Part last = PanelColumns<kVectors>(p).last;
    for (int64_t r = rows_.begin; r < rows_.end; ++r) {
      RUNNEL_UNROLL for (int v = 0; v + 1 < kVectors; ++v) visit(r, v, Whole{});
      visit(r, kVectors - 1, last);
    }
  }

  HWY_INLINE void store_sums(const PanelProduct& p) {
    const auto c = p.c.as<int32_t>();
    for_each(p, [&](int64_t r, int v, auto lanes)
                    RUNNEL_INLINE { store_ints(sums_at(r, v), c.row(r) + v * kLanes, lanes); });
  }

  HWY_INLINE void store_floats(const PanelProduct& p) {
    const Rows c = p.c.as<float>();
    const Rows addend = p.addend.as<float>();
    const Scaling<kVectors> scaled(p);
    const Vec low = splat(p.bounds.low);
    const Vec high = splat(p.bounds.high);
    for_each(p, [&](int64_t r, int v, auto lanes) RUNNEL_INLINE {
      Vec y = scaled(sums_at(r, v), v);
      if (addend.data != nullptr) y = y + lanes.load(addend.row(r) + v * kLanes);
      lanes.store(clamp(y, low, high), c.row(r) + v * kLanes);
    });
  }

  /// Stores what `steps(sums, row, vector)` gives as codes.
  template <class Steps>
  HWY_INLINE void store_codes_of(const PanelProduct& p, Bounds bounds, const Steps& steps) {
    const CodeRows c = p.c.as<uint8_t>();
    const int64_t columns = p.extent.columns;
    const Range rows = rows_;
    const ByteRounding round(bounds, p.sums.encoding->zero_point);
    for (int64_t first = rows.begin; first < rows.end; first += kRowsTogether<kVectors>) {
      const int32_t* sums = sums_ + (first - rows.begin) * kVectors * kLanes;
      round_rows<kVectors>(round, c.from(first), {rows.end - first, columns}, [&](int wanted, int v) RUNNEL_INLINE {
        const int64_t r = wanted == 0 || first + wanted >= rows.end ? 0 : wanted;
        return steps(hn::Load(kIntTag, sums + (r * kVectors + v) * kLanes), first + r, v);
      });
    }
  }

  HWY_INLINE void store_rounded(const PanelProduct& p) {
    const Scaling<kVectors> scaled(p);
    store_codes_of(p, p.bounds, [&](Ints sums, int64_t /*r*/, int v) RUNNEL_INLINE { return scaled(sums, v); });
  }

  HWY_INLINE void store_with_residual(const PanelProduct& p) {
    const Part last = PanelColumns<kVectors>(p).last;
    // A part of a vector takes AVX2 so many registers that the others would wait in memory.
    HWY_TARGET == HWY_AVX2&& last.count == kLanes ? store_with_residual(p, Whole{}) : store_with_residual(p, last);
  }

  HWY_INLINE void store_with_residual(const PanelProduct& p, auto last) {
    const CodeRows addend = p.addend.as<uint8_t>();
    const Encoding::Residual& residual = p.sums.encoding->residual;
    const Scaling<kVectors> scaled(p);
    const Rounding round_own(p.bounds, 0);
    const Vec own_scale = splat(residual.own_scale);
    const Vec addend_scale = splat(residual.addend.scale);
    const Vec offset = splat(static_cast<float>(-residual.addend.zero_point) * residual.addend.scale);
    store_codes_of(p, residual.bounds, [&](Ints sums, int64_t r, int v) RUNNEL_INLINE {
      const uint8_t* codes = addend.row(r) + v * kLanes;
      const Vec other = to_floats(v + 1 < kVectors ? load_codes(codes, Whole{}) : load_codes(codes, last));
      return fused(round_own.steps(scaled(sums, v)), own_scale, fused(other, addend_scale, offset));
    });
  }

  HWY_ALIGN int32_t sums_[(kEnough + kMostTileRows * kVectors) * kLanes];
  Range rows_;
};

/// With `kByColumn`, each column has inputs of its own, as in a depthwise convolution.
template <class Dot, bool kByColumn>
struct CodeKernel {
  static constexpr int kMostVectors = kPanelVectors;
  static constexpr int tile_rows(int vectors) {
    const int fitting = (kRegisters - 2 * Dot::kRegistersEach) / vectors - Dot::kRegistersEach;
    return std::clamp(fitting, 1, kMostTileRows);
  }
  static constexpr int64_t lookaheads(int vectors, int64_t depth) { return depth * ceil_div(vectors * kLanes, 32); }

  template <int kRows, int kVectors>
  static HWY_INLINE void add_products(const RowPointers<kRows, uint8_t>& a, int64_t k, const float* b,
                                      Ints (&sums)[kRows][kVectors]) {
    decltype(Dot::right(Ints())) weights[kVectors]{};  // An implicit constructor would lack NEON's target.
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Dot::right(load_ints(b + v * kLanes, Whole{}));
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Ints words = kByColumn ? load_ints(a.row(r) + k + v * sizeof(Ints), Whole{}) : splat_word(a.row(r) + k);
        Dot::add(sums[r][v], Dot::left(words), weights[v]);
      }
    }
  }

  /// Two steps at a time into sums of their own, since one row's would each wait for the one before.
  template <int kVectors>
  static HWY_INLINE void add_in_pairs(const RowPointers<1, uint8_t>& a, int64_t& k, int64_t end, const float*& b,
                                      Ints (&sums)[1][kVectors]) {
    Ints odd[1][kVectors];
    RUNNEL_UNROLL for (Ints& sum : odd[0]) sum = splat_int(0);
    for (; k + kWord < end; k += 2 * kWord, b += 2 * kVectors * kLanes) {
      prefetch_stream(b, 1);  // One line is enough to start on each page.
      add_products(a, k, b, sums);
      add_products(a, k + kWord, b + kVectors * kLanes, odd);
    }
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[0][v] = sums[0][v] + odd[0][v];
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void add_runs(const PanelProduct& p, const RowPointers<kRows, uint8_t>& a, Lookahead& ahead,
                                  Ints (&sums)[kRows][kVectors]) {
    const int64_t run_bytes = kByColumn ? kWord : p.run_length * kWord;
    const float* b = p.b;
    for (const int64_t start : p.runs) {
      int64_t k = start;
      if constexpr (kRows == 1 && !kByColumn) add_in_pairs(a, k, start + run_bytes, b, sums);
      for (; k < start + run_bytes; k += kWord, b += kVectors * kLanes) {
        if (!kByColumn) keep_in_one_register(k);
        if (!kByColumn) ahead.advance<kRows, lookaheads(kVectors, 1)>(b, kVectors * kLanes);
        add_products(a, k, b, sums);
      }
    }
  }

  /// The sums start out with the first row's zero point, and with none for the weights.
  template <int kRows, int kVectors>
  static HWY_INLINE void take_out_row_terms(const PanelProduct& p, int64_t first_row, Ints (&sums)[kRows][kVectors]) {
    const auto take_out = [&](const int32_t* by_column, const auto& by_row) RUNNEL_INLINE {
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Ints factor = splat_int(by_row(first_row + r));
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
            sums[r][v] - load_ints(by_column + v * kLanes, Whole{}) * factor;
      }
    };
    if (const ConstCodeRows zero_points = p.sums.zero_points; zero_points.stride != 0) {
      take_out(p.column_sums, [&](int64_t row) { return *zero_points.row(row) - *zero_points.data; });
    }
    if (!kByColumn && p.row_sums != nullptr) {
      take_out(p.column_zero_points, [&](int64_t row) { return p.row_sums[row]; });
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    const PanelColumns<kVectors> columns(p);
    HWY_ALIGN int32_t starts[kVectors][kLanes];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const auto* bias = reinterpret_cast<const float*>(p.sums.bias);
      Ints centring =
          hn::LoadU(kIntTag, p.column_sums + v * kLanes) * splat_int(Dot::kLeftOffset - *p.sums.zero_points.data);
      if (kIsGraded<Dot>) centring = centring + shortfalls(p.grades, v);
      hn::Store(bias != nullptr ? centring + as_ints(columns.load(bias, v)) : centring, kIntTag, starts[v]);
    }

    Lookahead ahead = lookahead;
    const float* b = p.b;
    const GradePlan plan = p.plan;
    const float* readied = kIsGraded<Dot> && !kByColumn ? plan.readied(steps_of(p)) : nullptr;
    keep_in_one_register(rows.begin);  // Or GCC moves both ends as one vector, through memory.
    PendingSums<kVectors> pending(rows.begin);
    const TileRounding<kVectors> rounding(p);
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      if (!kByColumn) prefetch_tile<kRows, ceil_div(kVectors, kWord)>(p, first_row);
      Ints sums[kRows][kVectors];
      RUNNEL_UNROLL for (auto& row : sums) {
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = hn::Load(kIntTag, starts[v]);
      }
      take_out_row_terms(p, first_row, sums);
      const RowPointers<kRows, uint8_t> a(p.a.as<const uint8_t>().from(first_row));
      if constexpr (kIsGraded<Dot> && !kByColumn) {
        GradedSteps<Dot, kRows, kVectors>(plan, readied, b, a, ahead).add_to(sums);
      } else {
        add_runs(p, a, ahead, sums);
      }
      if ((Dot::kRegistersEach == 1 || kIsGraded<Dot>) && rounding.suits()) {
        rounding.finish(first_row, sums);
        continue;
      }
      pending.add(sums);
      if (pending.are_enough() || first_row + kRows == rows.end) pending.finish(p);
    }
    lookahead = ahead;
  }
};

/// A panel takes one row some 30 ns, so this does without all that lies between two panels.
template <class Dot>
void multiply_row(const PanelProduct& p) {
  using Kernel = CodeKernel<Dot, false>;
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  const RowPointers<1, uint8_t> a(p.a.as<const uint8_t>());
  const bool rounds = p.sums.encoding->dtype == DType::kUint8;
  const ByteRounding round(rounds ? p.bounds : Bounds{0, 0}, p.sums.encoding->zero_point);
  const float* addend = p.addend.as<float>().data;
  const Ints centring = splat_int(Dot::kLeftOffset - *p.sums.zero_points.data);
  const float* b = p.b;
  for (int64_t first = 0; first < p.extent.columns; first += kWidth) {
    Ints sums[1][kPanelVectors];
    RUNNEL_UNROLL for (Ints& sum : sums[0]) sum = splat_int(0);
    if constexpr (kIsGraded<Dot>) {
      const Grades grades{p.grades.words + first / kWidth * Grades::size(p.run_length)};
      RUNNEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) sums[0][v] = shortfalls(grades, v);
      plan_steps(p, grades);
      Lookahead unused{};
      GradedSteps<Dot, 1, kPanelVectors>(p.plan, nullptr, p.b + first * p.run_length, a, unused).add_to(sums);
    } else {
      int64_t k = 0;
      Kernel::add_in_pairs(a, k, p.run_length * kWord, b, sums);
      for (; k < p.run_length * kWord; k += kWord, b += kWidth) Kernel::add_products(a, k, b, sums);
    }

    Vec values[4] = {zero(), zero(), zero(), zero()};
    RUNNEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      const int64_t column = first + v * kLanes;
      Ints sum = sums[0][v] + load_ints(p.column_sums + column, Whole{}) * centring;
      if (p.sums.bias != nullptr) sum = sum + load_ints(p.sums.bias + column, Whole{});
      values[v] = fused(to_floats(sum), Whole::load(p.scales + column),
                        p.bias != nullptr ? Whole::load(p.bias + column) : zero());
    }
    if (rounds) {
      round.store<1>(values, p.c.as<uint8_t>().from(0, first), {1, kWidth});
      continue;
    }
    RUNNEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      const int64_t column = first + v * kLanes;
      const Vec y = addend != nullptr ? values[v] + Whole::load(addend + column) : values[v];
      Whole::store(clamp(y, splat(p.bounds.low), splat(p.bounds.high)), p.c.as<float>().data + column);
    }
  }
}

#if HWY_TARGET == HWY_AVX2

/// For words of two int16. The sums, a row of the panel, a word of `a` and a product take 6 x 2 + 2 + 2 registers.
struct WordKernel {
  static constexpr int kMostVectors = kPanelVectors;
  static constexpr int tile_rows(int /*vectors*/) { return 6; }
  static constexpr int64_t lookaheads(int /*vectors*/, int64_t depth) { return depth; }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    Lookahead ahead = lookahead;
    const int64_t words = p.run_length;
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      Ints sums[kRows][kVectors];
      RUNNEL_UNROLL for (auto& row : sums) { RUNNEL_UNROLL for (Ints& sum : row) sum = splat_int(0); }
      const RowPointers<kRows> a(p.a.as<float>().from(first_row));
      const float* b = p.b;
      for (int64_t k = 0; k < words; ++k, b += kVectors * kLanes) {
        keep_in_one_register(k);
        ahead.advance<kRows, 1>(b, kVectors * kLanes);
        Ints weights[kVectors];
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = as_ints(in_register(Whole::load(b + v * kLanes)));
        RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
          const Ints word = splat_word(a.row(r) + k);
          RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) add_words(sums[r][v], multiply_halves(word, weights[v]));
        }
      }
      const Rows c = p.c.as<float>().from(first_row);
      RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) store_ints(sums[r][v], c.row(r) + v * kLanes, Whole{});
      }
    }
    lookahead = ahead;
  }
};

/// The rows of `a` are the sums, in whole vectors.
template <int kVectors>
void finish_sums(const PanelProduct& p) {
  const PanelColumns<kVectors> columns(p);
  const auto* bias = reinterpret_cast<const float*>(p.sums.bias);
  Ints starts[kVectors];
  RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) starts[v] =
      as_ints(bias != nullptr ? columns.load(bias, v) : zero());
  const auto a = p.a.as<int32_t>();
  PendingSums<kVectors> pending(0);
  for (int64_t row = 0; row < p.extent.rows; ++row) {
    Ints sums[1][kVectors];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[0][v] =
        starts[v] + load_ints(a.row(row) + v * kLanes, Whole{});
    pending.add(sums);
    if (pending.are_enough() || row + 1 == p.extent.rows) pending.finish(p);
  }
}

#endif

template <class Dot>
void use(Kernels& kernels) {
  kernels.grades_codes = kIsGraded<Dot>;
  kernels.multiply_code_row = multiply_row<Dot>;
  kernels.multiply_codes = Tiling<CodeKernel<Dot, false>>::run;
  kernels.multiply_code_columns = Tiling<CodeKernel<Dot, true>>::run;
}

void add_code_product_kernels(Kernels& kernels) {
  if (has_dot_products(kernels.isa)) return use<NativeDot>(kernels);
#if HWY_TARGET == HWY_AVX2
  use<FlippedDot>(kernels);
  kernels.code_winograd.multiply = Tiling<WordKernel>::run;
  kernels.code_winograd.finish_sums = [](const PanelProduct& p) HWY_ATTR {
    p.extent.columns > kLanes ? finish_sums<2>(p) : finish_sums<1>(p);
  };
  kernels.multiply_codes = [](const PanelProduct& p) HWY_ATTR {
    plan_steps(p, p.grades);
    ready_large_steps(p);
    Tiling<CodeKernel<FlippedDot, false>>::run(p);
  };
#else
  use<PlainDot>(kernels);
#endif
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_code_product_kernels)
}  // namespace runnel::cpu
#endif

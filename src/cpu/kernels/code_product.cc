// The micro-kernel for products of codes.
//
// It multiplies the codes as they are stored, and takes the zero points out afterwards:
//     sum (a - za)(b - zb) = sum a b - za sum b - zb sum (a - za)
// Nothing here fuses a multiplication with an addition, so every instruction set rounds alike.
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/code_product.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/dots-inl.h"
#include "cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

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
    if (p.sums.zero_points.stride != 0 || p.row_sums != nullptr) take_out_row_terms(p);
    switch (p.sums.encoding->dtype) {
      case DType::kInt32: store_sums(p); break;
      case DType::kFloat32: store_floats(p); break;
      default: p.addend.data == nullptr ? store_rounded(p) : store_with_residual(p);
    }
    rows_.begin = rows_.end;
  }

 private:
  static constexpr int kEnough = 20;

  int32_t* row(int64_t index) { return sums_ + (index - rows_.begin) * kVectors * kLanes; }

  /// Calls `visit(sums, row, vector, lanes)` for each vector.
  template <class Visitor>
  HWY_INLINE void for_each(const PanelProduct& p, const Visitor& visit) {
    const Part last = PanelColumns<kVectors>(p).last;
    const Range rows = rows_;
    const int32_t* next = sums_;
    for (int64_t r = rows.begin; r < rows.end; ++r, next += kVectors * kLanes) {
      RUNNEL_UNROLL for (int v = 0; v + 1 < kVectors; ++v) visit(hn::Load(kIntTag, next + v * kLanes), r, v, Whole{});
      visit(hn::Load(kIntTag, next + (kVectors - 1) * kLanes), r, kVectors - 1, last);
    }
  }

  /// The same with `sums * scales + bias`.
  template <class Visitor>
  HWY_INLINE void for_each_scaled(const PanelProduct& p, const Visitor& visit) {
    const PanelColumns<kVectors> columns(p);
    Vec scales[kVectors];
    Vec bias[kVectors];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      scales[v] = p.scales != nullptr ? columns.load(p.scales, v) : splat(1);
      bias[v] = p.bias != nullptr ? columns.load(p.bias, v) : zero();
    }
    for_each(p, [&](Ints sums, int64_t r, int v, auto lanes)
                    RUNNEL_INLINE { visit(to_floats(sums) * scales[v] + bias[v], r, v * kLanes, lanes); });
  }

  /// The sums started out with the first row's zero point.
  HWY_INLINE void take_out_row_terms(const PanelProduct& p) {
    const ConstCodeRows zero_points = p.sums.zero_points;
    for_each(p, [&](Ints sums, int64_t r, int v, auto /*lanes*/) RUNNEL_INLINE {
      const auto column = [&](const int32_t* values) RUNNEL_INLINE { return hn::LoadU(kIntTag, values + v * kLanes); };
      if (zero_points.stride != 0)
        sums = sums - column(p.column_sums) * splat_int(*zero_points.row(r) - *zero_points.data);
      if (p.row_sums != nullptr) sums = sums - column(p.column_zero_points) * splat_int(p.row_sums[r]);
      hn::Store(sums, kIntTag, row(r) + v * kLanes);
    });
  }

  HWY_INLINE void store_sums(const PanelProduct& p) {
    const auto c = p.c.as<int32_t>();
    for_each(p, [&](Ints sums, int64_t r, int v, auto lanes)
                    RUNNEL_INLINE { store_ints(sums, c.row(r) + v * kLanes, lanes); });
  }

  HWY_INLINE void store_floats(const PanelProduct& p) {
    const Rows c = p.c.as<float>();
    const Rows addend = p.addend.as<float>();
    const Vec low = splat(p.bounds.low);
    const Vec high = splat(p.bounds.high);
    for_each_scaled(p, [&](Vec y, int64_t r, int64_t column, auto lanes) RUNNEL_INLINE {
      if (addend.data != nullptr) y = y + lanes.load(addend.row(r) + column);
      lanes.store(clamp(y, low, high), c.row(r) + column);
    });
  }

  HWY_INLINE void store_rounded(const PanelProduct& p) {
    const CodeRows c = p.c.as<uint8_t>();
    const Rounding round(p.bounds, p.sums.encoding->zero_point);
    for_each_scaled(p, [&](Vec y, int64_t r, int64_t column, auto lanes)
                           RUNNEL_INLINE { store_codes(round.codes(y), c.row(r) + column, lanes); });
  }

  HWY_INLINE void store_with_residual(const PanelProduct& p) {
    const CodeRows c = p.c.as<uint8_t>();
    const CodeRows addend = p.addend.as<uint8_t>();
    const Encoding::Residual& residual = p.sums.encoding->residual;
    const Rounding round_own(p.bounds, 0);
    const Rounding round_total(residual.bounds, p.sums.encoding->zero_point);
    const Vec own_scale = splat(residual.own_scale);
    const Vec addend_scale = splat(residual.addend.scale);
    const Ints addend_zero = splat_int(residual.addend.zero_point);
    for_each_scaled(p, [&](Vec y, int64_t r, int64_t column, auto lanes) RUNNEL_INLINE {
      const Vec other = to_floats(load_codes(addend.row(r) + column, lanes) - addend_zero);
      store_codes(round_total.codes(round_own.steps(y) * own_scale + other * addend_scale), c.row(r) + column, lanes);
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
    decltype(Dot::right(Ints())) weights[kVectors];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Dot::right(load_ints(b + v * kLanes, Whole{}));
    RUNNEL_UNROLL for (int r = 0; r < kRows; ++r) {
      RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Ints words = kByColumn ? load_ints(a.row(r) + k + v * sizeof(Ints), Whole{}) : splat_word(a.row(r) + k);
        Dot::add(sums[r][v], Dot::left(words), weights[v]);
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE void multiply(const PanelProduct& p, Range rows, Lookahead& lookahead) {
    const PanelColumns<kVectors> columns(p);
    HWY_ALIGN int32_t starts[kVectors][kLanes];
    RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const auto* bias = reinterpret_cast<const float*>(p.sums.bias);
      const Ints centring =
          hn::LoadU(kIntTag, p.column_sums + v * kLanes) * splat_int(Dot::kLeftOffset - *p.sums.zero_points.data);
      hn::Store(bias != nullptr ? centring + as_ints(columns.load(bias, v)) : centring, kIntTag, starts[v]);
    }

    Lookahead ahead = lookahead;
    PendingSums<kVectors> pending(rows.begin);
    const int64_t run_bytes = kByColumn ? kWord : p.run_length * kWord;
    for (int64_t first_row = rows.begin; first_row < rows.end; first_row += kRows) {
      if (!kByColumn) prefetch_tile<kRows, ceil_div(kVectors, kWord)>(p, first_row);
      Ints sums[kRows][kVectors];
      RUNNEL_UNROLL for (auto& row : sums) {
        RUNNEL_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = hn::Load(kIntTag, starts[v]);
      }
      const RowPointers<kRows, uint8_t> a(p.a.as<const uint8_t>().from(first_row));
      const float* b = p.b;
      for (const int64_t start : p.runs) {
        for (int64_t k = start; k < start + run_bytes; k += kWord, b += kVectors * kLanes) {
          if (!kByColumn) keep_in_one_register(k);
          if (!kByColumn) ahead.advance<lookaheads(kVectors, 1)>();
          add_products(a, k, b, sums);
        }
      }
      pending.add(sums);
      if (pending.are_enough() || first_row + kRows == rows.end) pending.finish(p);
    }
    lookahead = ahead;
  }
};

template <class Dot>
void use(Kernels& kernels) {
  kernels.multiply_codes = Tiling<CodeKernel<Dot, false>>::run;
  kernels.multiply_code_columns = Tiling<CodeKernel<Dot, true>>::run;
}

void add_code_product_kernels(Kernels& kernels) {
  has_dot_products(kernels.isa) ? use<NativeDot>(kernels) : use<PlainDot>(kernels);
}

}  // namespace
}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {
RUNNEL_EXPORT_KERNELS(add_code_product_kernels)
}  // namespace runnel::cpu
#endif

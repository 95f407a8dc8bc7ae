#include "cpu/formats/paired.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <vector>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

/// The power of two nearest to the root mean square of normally distributed values with that mean magnitude. Unlike
/// squares, magnitudes neither overflow nor vanish. Denormals count as zero, as they do in the kernels.
float typical_size(float mean_magnitude) {
  constexpr float kRatio = 1.25F * std::numbers::sqrt2_v<float>;
  constexpr uint32_t kExponentBits = 0x7F800000;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(mean_magnitude * kRatio) & kExponentBits);
}

float inverse_or_zero(float scale) { return scale == 0 ? 0 : 1 / scale; }

int64_t count_nonzero(const float* values, int64_t count) { return count - std::count(values, values + count, 0.0F); }

/// Finds the scales of `Balance`, and whether they leave the weights fit for pairing.
class Balancer {
 public:
  Balancer(const Kernels& kernels, const Panels& panels, float* packed, FunctionRef<Rows(int64_t)> weights_of)
      : kernels_(kernels.balance), panels_(panels), weights_of_(weights_of), balance_(panels, packed) {}

  void run() {
    find_row_factors();
    if (!find_column_scales()) return;
    *balance_.is_balanced = 1;
    for_each_panel([&](const Panel& panel, int64_t column) { scale(panel, column); });
    for (int64_t block = 0; block < panels_.blocks(); ++block) {
      for (int64_t k = panels_.depth_of(block).begin; k + 3 <= panels_.depth_of(block).end; k += 3) {
        balance_.pair_factors[k] = balance_.factors[k + 1];
      }
    }
  }

 private:
  using Panel = BalanceKernels::Panel;

  void for_each_panel(FunctionRef<void(const Panel& panel, int64_t first_column)> visit) const {
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      const int64_t first = panels_.columns_of(panel).begin;
      visit({weights_of_(panel), panels_.depth(), balance_.inverse_factors, balance_.inverse_scales + first}, first);
    }
  }

  /// Finds the column scales that suit the row factors so far.
  void even_out_columns(const Panel& panel, int64_t first) const {
    kernels_.sum_columns(panel, balance_.scales + first);
    for (int64_t column = first; column < first + panel.weights.stride; ++column) {
      balance_.scales[column] = typical_size(balance_.scales[column] / static_cast<float>(live_rows_));
      balance_.inverse_scales[column] = inverse_or_zero(balance_.scales[column]);
    }
  }

  int64_t live_columns() const { return count_nonzero(balance_.scales, panels_.padded_columns()); }

  void find_row_factors() {
    std::vector<float> totals(panels_.depth());
    std::fill_n(balance_.inverse_factors, panels_.depth(), 1);
    for_each_panel([&](const Panel& panel, int64_t column) {
      even_out_columns(panel, column);
      kernels_.add_row_sums(panel, totals.data());
    });
    const auto columns = static_cast<float>(std::max<int64_t>(live_columns(), 1));
    for (int64_t k = 0; k < panels_.depth(); ++k) {
      // Random signs keep the pair sums of inputs that are all positive, as after a ReLU, from growing large.
      const float sign = std::popcount(static_cast<uint64_t>(k) * 0x9E3779B97F4A7C15U) % 2 == 0 ? 1 : -1;
      balance_.factors[k] = sign * typical_size(totals[k] / columns);
      balance_.inverse_factors[k] = inverse_or_zero(balance_.factors[k]);
    }
    live_rows_ = std::max<int64_t>(count_nonzero(balance_.factors, panels_.depth()), 1);
  }

  /// Pairing spreads an input's rounding error over all columns, even those whose weight for it is zero. That does no
  /// harm to dense weights, but would to a matrix that selects, or that keeps features of unlike scale apart.
  bool find_column_scales() {
    constexpr float kSmall = 1.0F / 32;
    constexpr double kLeastShare = 0.8;
    constexpr float kLargestScale = 1e15F;
    double large = 0;
    for_each_panel([&](const Panel& panel, int64_t column) {
      even_out_columns(panel, column);
      large += kernels_.count_large(panel, kSmall);
    });
    const auto is_moderate = [](float scale) { return std::abs(scale) < kLargestScale; };
    return large > kLeastShare * static_cast<double>(live_rows_ * live_columns()) &&
           std::all_of(balance_.factors, balance_.pair_factors, is_moderate) &&
           std::all_of(balance_.scales, balance_.inverse_scales, is_moderate);
  }

  void scale(const Panel& panel, int64_t column) const {
    for (int64_t block = 0; block < panels_.blocks(); ++block) {
      const Range depth = panels_.depth_of(block);
      const Panel part{panel.weights.from(depth.begin), depth.size(), panel.row_factors + depth.begin,
                       panel.column_factors};
      kernels_.scale_and_sum_pairs(part, balance_.pair_sums.row(block) + column);
    }
  }

  const BalanceKernels& kernels_;
  const Panels& panels_;
  FunctionRef<Rows(int64_t)> weights_of_;
  Balance<float> balance_;
  int64_t live_rows_ = panels_.depth();
};

bool is_balanced(const Panels& panels, const float* packed) {
  return panels.is_paired() && *Balance<const float>(panels, packed).is_balanced != 0;
}

/// Rows of zeros, infinities or extreme values go to the plain kernel, each run of them on its own.
void multiply_mixed_rows(const Kernels& kernels, const PanelProduct& all) {
  const auto is_plain = [&](int64_t row) { return all.row_facts[row].scale == 0; };
  for (int64_t first = 0, end = 0; first < all.extent.rows; first = end) {
    while (end < all.extent.rows && is_plain(end) == is_plain(first)) ++end;
    PanelProduct run = all;
    run.a = all.a.from(first);
    run.c = all.c.from(first);
    run.addend = all.addend.from(first);
    run.row_facts += first;
    run.extent.rows = end - first;
    (is_plain(first) ? kernels.multiply_panel : kernels.multiply_paired)(run);
  }
}

int64_t trailer_floats(const Panels& panels) {
  return 16 + 3 * round_up(panels.depth(), 16) + (2 + panels.blocks()) * panels.padded_columns();
}

void pack_paired(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  kPlainFormat.pack(kernels, matrix, panels, packed);
  std::fill(packed + panels.body_size(), packed + panels.size(), 0);
  balance(kernels, panels, packed,
          [&](int64_t panel) { return Rows{packed + panels.offset_of(panel), panels.width_of(panel)}; });
}

void unpack_paired(const Panels& panels, const float* packed, float* matrix) {
  kPlainFormat.unpack(panels, packed, matrix);
  const Balance<const float> balance(panels, packed);
  for (int64_t k = 0; k < panels.depth() && is_balanced(panels, packed); ++k) {
    float* row = matrix + k * panels.columns();
    for (int64_t n = 0; n < panels.columns(); ++n) row[n] = row[n] * balance.factors[k] * balance.scales[n];
  }
}

void prepare_rows(BlockProduct& work) {
  if (!is_balanced(work.product.panels, work.product.packed)) return;
  use_scaled_rows(work);
  const std::span facts(work.panel.row_facts, work.product.rows);
  work.has_plain_rows = std::ranges::count(facts, 0.0F, &RowFacts::scale) != 0;
}

void multiply_paired(BlockProduct& work, int64_t first_column) {
  const Kernels& kernels = work.target.kernels;
  PanelProduct& p = work.panel;
  if (p.row_facts == nullptr) return kernels.multiply_panel(p);
  aim_at_balance(work, first_column);
  work.has_plain_rows ? multiply_mixed_rows(kernels, p) : kernels.multiply_paired(p);
}

}  // namespace

const Format kPairedFormat = {
    .name = "paired",
    .may_pair = true,
    .takes_twin_panels = true,
    .time_share = 0.75,
    .trailer_floats = trailer_floats,
    .pack = pack_paired,
    .unpack = unpack_paired,
    .scratch_floats = scaled_rows_floats,
    .scale_rows = balance_rows,
    .prepare_rows = prepare_rows,
    .multiply_panel = multiply_paired,
};

void balance(const Kernels& kernels, const Panels& panels, float* packed, FunctionRef<Rows(int64_t)> weights_of) {
  Balancer(kernels, panels, packed, weights_of).run();
}

void aim_at_balance(BlockProduct& work, int64_t first_column) {
  const Balance<const float> balance(work.product.panels, work.product.packed);
  work.panel.scales = balance.scales + first_column;
  work.panel.column_pair_sums = balance.pair_sums.row(work.block) + first_column;
}

void balance_rows(const Target& target, const Product& product, int64_t block, const ScaleRows& rows) {
  if (!is_balanced(product.panels, product.packed)) return;
  const Balance<const float> balance(product.panels, product.packed);
  const int64_t first = product.panels.depth_of(block).begin;
  target.kernels.balance_rows({rows, balance.factors + first, balance.pair_factors + first});
}

}  // namespace runnel::cpu

#include "cpu/panels.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <vector>

namespace runnel::cpu {
namespace {

/// Calls `visit(weights, first column)` for each panel, as [depth, width].
template <class Visitor>
void for_each_panel(const Panels& panels, float* packed, const Visitor& visit) {
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    visit(Rows{packed + panels.offset_of(panel), panels.width_of(panel)}, panels.columns_of(panel).begin);
  }
}

/// The power of two nearest to the root mean square of normally distributed values with that mean magnitude. Unlike
/// squares, magnitudes neither overflow nor vanish. Denormals count as zero, as they do in the kernels.
float typical_size(float mean_magnitude) {
  constexpr float kRatio = 1.25F * std::numbers::sqrt2_v<float>;
  constexpr uint32_t kExponentBits = 0x7F800000;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(mean_magnitude * kRatio) & kExponentBits);
}

float inverse_or_zero(float scale) { return scale == 0 ? 0 : 1 / scale; }

/// Finds the scales of `Balance`, and whether they leave the weights fit for pairing.
class Balancer {
 public:
  Balancer(const Kernels& kernels, const Panels& panels, float* packed)
      : kernels_(kernels),
        panels_(panels),
        packed_(packed),
        balance_(panels, packed),
        temporary_(panels.depth() * panels.width_of(0)),
        inverse_scales_(panels.padded_columns()) {}

  void run() {
    std::fill(balance_.is_balanced, packed_ + panels_.size(), 0);
    find_row_factors();
    if (!find_column_scales()) return;
    *balance_.is_balanced = 1;
    for_each_panel(panels_, packed_, [&](Rows weights, int64_t column) {
      apply(Opcode::kMultiply, weights, by_row(), weights);
      apply(Opcode::kMultiply, weights, by_column(column), weights);
      sum_pairs(weights, column);
    });
    for (int64_t block = 0; block < panels_.blocks(); ++block) {
      for (int64_t k = panels_.depth_of(block).begin; k + 3 <= panels_.depth_of(block).end; k += 3) {
        balance_.pair_factors[k] = balance_.factors[k + 1];
      }
    }
  }

 private:
  static constexpr auto kSum = static_cast<size_t>(Reduction::kSum);

  Extent extent_of(ConstRows weights) const { return {panels_.depth(), weights.stride}; }
  Rows temporary(ConstRows weights) { return {temporary_.data(), weights.stride}; }
  Operand by_row() const { return {{inverse_factors_.data(), 1}, /*is_splat=*/true}; }
  Operand by_column(int64_t first) const { return {{&inverse_scales_[first], 0}}; }

  void apply(Opcode opcode, ConstRows a, Operand b, Rows result) const {
    kernels_.apply(opcode, {{a}, b, result, extent_of(a)});
  }

  /// The magnitudes of a panel's weights, under the row factors if there are any yet, and column scales that suit
  /// those.
  Rows even_out_columns(ConstRows weights, int64_t first) {
    const Rows sizes = temporary(weights);
    if (!inverse_factors_.empty()) apply(Opcode::kMultiply, weights, by_row(), sizes);
    apply(Opcode::kAbs, inverse_factors_.empty() ? weights : ConstRows(sizes), {}, sizes);
    kernels_.reduce_columns[kSum](sizes, extent_of(sizes), 1 / static_cast<float>(live_rows_), balance_.scales + first);
    for (int64_t column = first; column < first + sizes.stride; ++column) {
      balance_.scales[column] = typical_size(balance_.scales[column]);
      inverse_scales_[column] = inverse_or_zero(balance_.scales[column]);
    }
    apply(Opcode::kMultiply, sizes, by_column(first), sizes);
    return sizes;
  }

  int64_t live_columns() const { return panels_.padded_columns() - std::ranges::count(inverse_scales_, 0.0F); }

  void find_row_factors() {
    std::vector<float> totals(panels_.depth());
    std::vector<float> sums(panels_.depth());
    for_each_panel(panels_, packed_, [&](Rows weights, int64_t column) {
      kernels_.reduce_rows[kSum](even_out_columns(weights, column), extent_of(weights), 1, sums.data());
      std::ranges::transform(totals, sums, totals.begin(), std::plus());
    });
    const auto columns = static_cast<float>(std::max<int64_t>(live_columns(), 1));
    for (int64_t k = 0; k < panels_.depth(); ++k) {
      // Random signs keep the pair sums of inputs that are all positive, as after a ReLU, from growing large.
      const float sign = std::popcount(static_cast<uint64_t>(k) * 0x9E3779B97F4A7C15U) % 2 == 0 ? 1 : -1;
      balance_.factors[k] = sign * typical_size(totals[k] / columns);
      inverse_factors_.push_back(inverse_or_zero(balance_.factors[k]));
    }
    live_rows_ = std::max<int64_t>(panels_.depth() - std::ranges::count(inverse_factors_, 0.0F), 1);
  }

  /// Pairing spreads an input's rounding error over all columns, even those whose weight for it is zero. That does no
  /// harm to dense weights, but would to a matrix that selects, or that keeps features of unlike scale apart.
  bool find_column_scales() {
    constexpr float kSmall = 1.0F / 32;
    constexpr double kLeastShare = 0.8;
    constexpr float kLargestScale = 1e15F;
    double large = 0;  // Weights below kSmall count in proportion.
    for_each_panel(panels_, packed_, [&](Rows weights, int64_t column) {
      const Rows sizes = even_out_columns(weights, column);
      const Extent all{1, panels_.depth() * sizes.stride};
      kernels_.apply(Opcode::kHardSigmoid, {{sizes}, {}, sizes, all, 1 / kSmall, 0});
      float total = 0;
      kernels_.reduce_rows[kSum](sizes, all, 1, &total);
      large += total;
    });
    const auto is_moderate = [](float scale) { return std::abs(scale) < kLargestScale; };
    return large > kLeastShare * static_cast<double>(live_rows_ * live_columns()) &&
           std::all_of(balance_.factors, balance_.scales + panels_.padded_columns(), is_moderate);
  }

  void sum_pairs(ConstRows weights, int64_t column) {
    for (int64_t block = 0; block < panels_.blocks(); ++block) {
      const Range depth = panels_.depth_of(block);
      const Extent triples{depth.size() / 3, weights.stride};
      const ConstRows firsts{weights.row(depth.begin), 3 * weights.stride};
      kernels_.apply(Opcode::kMultiply, {{firsts}, {firsts.from(0, weights.stride)}, temporary(weights), triples});
      kernels_.reduce_columns[kSum](temporary(weights), triples, 1, balance_.pair_sums.row(block) + column);
    }
  }

  const Kernels& kernels_;
  const Panels& panels_;
  float* packed_;
  Balance<float> balance_;
  std::vector<float> temporary_;  // Room for one panel.
  std::vector<float> inverse_scales_;
  std::vector<float> inverse_factors_;
  int64_t live_rows_ = panels_.depth();
};

}  // namespace

Panels::Panels(const Target& target, int64_t depth, int64_t columns, Form form)
    : depth_(depth), columns_(columns), form_(form), lanes_(target.kernels.lanes) {
  const int64_t vectors = ceil_div(columns, lanes_);
  count_ = ceil_div(vectors, is_paired() ? Kernels::kPairedVectors : target.kernels.panel_vectors);
  narrow_vectors_ = vectors / count_;
  wide_panels_ = vectors % count_;

  constexpr int64_t kGrain = 48;  // Whole triples and whole vectors.
  const int64_t most_depth = target.cache_floats * 3 / 1024 / kGrain * kGrain;
  block_depth_ = round_up(ceil_div(depth, ceil_div(depth, most_depth)), kGrain);
  blocks_ = ceil_div(depth, block_depth_);
  size_ = depth * padded_columns();
  if (is_paired()) size_ = round_up(size_ + 16 + 2 * round_up(depth, 16) + (1 + blocks_) * padded_columns(), 16);
}

Panels::Form Panels::best_form(const Target& target, int64_t depth, int64_t columns) {
  // Balancing a row costs about what pairing saves on 24 columns, and finishing a tile what it saves on 16 of depth.
  const bool pays = target.pairs_products && depth >= 48 && columns >= 64 && depth * columns >= 8192;
  return pays ? Form::kPaired : Form::kPlain;
}

void pack(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  for_each_panel(panels, packed, [&](Rows to, int64_t column) {
    const int64_t columns = std::min(to.stride, panels.columns() - column);
    const float* from = matrix.data + column * matrix.column_stride;
    if (columns != to.stride) std::fill_n(to.data, panels.depth() * to.stride, 0);
    if (matrix.column_stride == 1) {
      kernels.copy({from, matrix.row_stride}, to, {panels.depth(), columns});
    } else if (matrix.row_stride == 1) {
      kernels.transpose({from, matrix.column_stride}, to, {columns, panels.depth()});
    } else {
      for (int64_t k = 0; k < panels.depth(); ++k) {
        kernels.copy({from + k * matrix.row_stride, matrix.column_stride}, {to.row(k), 1}, {columns, 1});
      }
    }
  });
  if (panels.is_paired()) Balancer(kernels, panels, packed).run();
}

void unpack(const Panels& panels, const float* packed, float* matrix) {
  const Balance<const float> balance(panels, packed);
  const bool is_scaled = panels.is_paired() && *balance.is_balanced != 0;
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    const Range columns = panels.columns_of(panel);
    for (int64_t k = 0; k < panels.depth(); ++k) {
      const float* from = packed + panels.offset_of(panel) + k * panels.width_of(panel) - columns.begin;
      for (int64_t n = columns.begin; n < columns.end; ++n) {
        matrix[k * panels.columns() + n] = is_scaled ? from[n] * balance.factors[k] * balance.scales[n] : from[n];
      }
    }
  }
}

}  // namespace runnel::cpu

// Weights for "fast" precision: int16, two steps of the depth to a word, followed by a scale and a pair sum for each
// block of the depth and each column, and a factor for each step of the depth.
//
// Row k of the weights is divided by its factor, and column k of the input multiplied by it. An input then takes bits
// by what it adds to the result, and neither large inputs with small weights nor the reverse crowd out the others.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

template <class Float>
RowsOf<Float> scales_of(const Panels& panels, Float* packed) {
  return {packed + panels.body_size(), panels.padded_columns()};
}

template <class Float>
RowsOf<Float> pair_sums_of(const Panels& panels, Float* packed) {
  return scales_of(panels, packed).from(panels.blocks());
}

template <class Float>
Float* factors_of(const Panels& panels, Float* packed) {
  return scales_of(panels, packed).row(2 * panels.blocks());
}

/// The mean magnitude of each row, where that of each column counts as 1.
void find_factors(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* room, float* factors) {
  constexpr float kLeastFactor = 0x1p-40F;
  const std::vector<float> ones(panels.depth(), 1);
  std::vector<float> shares(panels.width_of(0));
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    const Range columns = panels.columns_of(panel);
    const BalanceKernels::Panel weights{{room, panels.width_of(panel)}, panels.depth(), ones.data(), shares.data()};
    if (columns.size() != weights.weights.stride) std::fill_n(room, panels.depth() * weights.weights.stride, 0);
    copy_matrix(kernels, matrix.from_column(columns.begin), weights.weights, {panels.depth(), columns.size()});
    kernels.balance.sum_columns(weights, shares.data());
    for (float& share : shares) share = std::isnormal(share) ? 1 / share : 0;
    kernels.balance.add_row_sums(weights, factors);
  }
  const float to_mean = static_cast<float>(panels.depth()) / static_cast<float>(panels.columns());
  for (float& factor : std::span(factors, panels.depth())) {
    factor = std::isfinite(factor) ? std::max(factor * to_mean, kLeastFactor) : 1;
  }
}

const Int16Kernels& kernels_of(const Kernels& kernels, const Panels& panels) {
  return kernels.int16[panels.is_paired() ? 1 : 0];
}

void pack_scaled(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  std::fill(packed + panels.offset_of(panels.count() - 1), packed + panels.size(), 0);
  std::vector<float> copy(panels.width_of(0) * panels.depth());
  std::vector<RowFacts> facts(panels.width_of(0));
  float* factors = factors_of(panels, packed);
  find_factors(kernels, matrix, panels, copy.data(), factors);
  std::vector<float> inverse_factors(panels.depth());
  std::transform(factors, factors + panels.depth(), inverse_factors.begin(), [](float factor) { return 1 / factor; });

  const Rows columns{copy.data(), panels.depth()};
  for_each_panel(panels, packed, [&](Rows to, int64_t first) {
    const int64_t count = std::min(to.stride, panels.columns() - first);
    copy_matrix(kernels, matrix.from_column(first).transposed(), columns, {count, panels.depth()});
    for (int64_t block = 0; block < panels.blocks(); ++block) {
      const Range words = panels.words_of(block);
      const Range depth = panels.depth_of(block);
      const Rows part = columns.from(0, depth.begin);
      kernels_of(kernels, panels)
          .scale({part, part, {count, depth.size()}, facts.data()}, &inverse_factors[depth.begin]);
      kernels.transpose(part, to.from(words.begin), {count, words.size()});
      for (int64_t n = 0; n < count; ++n) {
        scales_of(panels, packed).row(block)[first + n] = facts[n].scale;
        pair_sums_of(panels, packed).row(block)[first + n] = facts[n].pair_sum;
      }
    }
  });
}

void unpack_scaled(const Panels& panels, const float* packed, float* matrix) {
  const float* factors = factors_of(panels, packed);
  for_each_panel(panels, packed, [&](ConstRows words, int64_t first) {
    const int64_t count = std::min(words.stride, panels.columns() - first);
    for (int64_t block = 0; block < panels.blocks(); ++block) {
      const float* scales = scales_of(panels, packed).row(block) + first;
      for (int64_t k = panels.depth_of(block).begin; k < panels.depth_of(block).end; ++k) {
        for (int64_t n = 0; n < count; ++n) {
          std::array<int16_t, 2> pair{};
          std::memcpy(pair.data(), words.row(k / 2) + n, sizeof(pair));
          matrix[k * panels.columns() + first + n] = static_cast<float>(pair[k % 2]) * scales[n] * factors[k];
        }
      }
    }
  });
}

void scale_rows(const Target& target, const Product& product, int64_t block, const ScaleRows& rows) {
  const Panels& panels = product.panels;
  kernels_of(target.kernels, panels).scale(rows, factors_of(panels, product.packed) + panels.depth_of(block).begin);
}

void multiply_scaled(BlockProduct& work, int64_t first_column) {
  const Panels& panels = work.product.panels;
  work.panel.scales = scales_of(panels, work.product.packed).row(work.block) + first_column;
  work.panel.column_pair_sums = pair_sums_of(panels, work.product.packed).row(work.block) + first_column;
  kernels_of(work.target.kernels, panels).multiply(work.panel);
}

}  // namespace

const Format kScaledFormat = {
    .name = "int16",
    .depth_per_word = 2,
    .may_pair = true,
    .time_share = 0.45,
    .trailer_floats =
        [](const Panels& panels) { return 2 * panels.blocks() * panels.padded_columns() + panels.depth(); },
    .pack = pack_scaled,
    .unpack = unpack_scaled,
    .scratch_floats = scaled_rows_floats,
    .scale_rows = scale_rows,
    .prepare_rows = use_scaled_rows,
    .multiply_panel = multiply_scaled,
};

}  // namespace runnel::cpu

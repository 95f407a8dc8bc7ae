// Weights for "fast" precision: int16, two steps of the depth to a word, followed by a scale for each block of the
// depth and each column.
#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

template <class Float>
RowsOf<Float> scales_of(const Panels& panels, Float* packed) {
  return {packed + panels.body_size(), panels.padded_columns()};
}

void pack_scaled(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  std::fill(packed + panels.offset_of(panels.count() - 1), packed + panels.size(), 0);
  std::vector<float> copy(panels.width_of(0) * panels.depth());
  std::vector<RowFacts> facts(panels.width_of(0));
  const Rows columns{copy.data(), panels.depth()};
  for_each_panel(panels, packed, [&](Rows to, int64_t first) {
    const int64_t count = std::min(to.stride, panels.columns() - first);
    copy_matrix(kernels, matrix.from_column(first).transposed(), columns, {count, panels.depth()});
    for (int64_t block = 0; block < panels.blocks(); ++block) {
      const Range words = panels.words_of(block);
      const Rows part = columns.from(0, panels.depth_of(block).begin);
      kernels.scale_to_int16({part, part, {count, panels.depth_of(block).size()}, facts.data()});
      kernels.transpose(part, to.from(words.begin), {count, words.size()});
      std::ranges::transform(std::span(facts).first(count), scales_of(panels, packed).row(block) + first,
                             &RowFacts::scale);
    }
  });
}

void unpack_scaled(const Panels& panels, const float* packed, float* matrix) {
  for_each_panel(panels, packed, [&](ConstRows words, int64_t first) {
    const int64_t count = std::min(words.stride, panels.columns() - first);
    for (int64_t block = 0; block < panels.blocks(); ++block) {
      const float* scales = scales_of(panels, packed).row(block) + first;
      for (int64_t k = panels.depth_of(block).begin; k < panels.depth_of(block).end; ++k) {
        for (int64_t n = 0; n < count; ++n) {
          std::array<int16_t, 2> pair{};
          std::memcpy(pair.data(), words.row(k / 2) + n, sizeof(pair));
          matrix[k * panels.columns() + first + n] = static_cast<float>(pair[k % 2]) * scales[n];
        }
      }
    }
  });
}

void scale_rows(const Target& target, const Product& /*product*/, int64_t /*block*/, const ScaleRows& rows) {
  target.kernels.scale_to_int16(rows);
}

void multiply_scaled(BlockProduct& work, int64_t first_column) {
  work.panel.scales = scales_of(work.product.panels, work.product.packed).row(work.block) + first_column;
  work.target.kernels.multiply_int16(work.panel);
}

}  // namespace

const Format kScaledFormat = {
    .name = "int16",
    .depth_per_word = 2,
    .time_share = 0.55,
    .trailer_floats = [](const Panels& panels) { return panels.blocks() * panels.padded_columns(); },
    .pack = pack_scaled,
    .unpack = unpack_scaled,
    .scratch_floats = scaled_rows_floats,
    .scale_rows = scale_rows,
    .prepare_rows = use_scaled_rows,
    .multiply_panel = multiply_scaled,
};

}  // namespace runnel::cpu

// Weights with so few columns that whole vectors would leave many lanes idle, or be loaded as often as they are
// multiplied. A vector holds half as many columns instead, each with two steps of the depth side by side.
#include <algorithm>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

/// Calls `visit(packed weight, step of the depth, column)`.
template <class Float>
void for_each_weight(const Panels& panels, Float* packed, const auto& visit) {
  for_each_panel(panels, packed, [&](RowsOf<Float> panel, int64_t first) {
    for (int64_t k = 0; k < panels.depth(); ++k) {
      for (int64_t n = 0; n < std::min(panel.stride, panels.columns() - first); ++n) {
        visit(panel.row(k - k % 2)[2 * n + k % 2], k, first + n);
      }
    }
  });
}

void pack_folded(const Kernels& /*kernels*/, StridedMatrix matrix, const Panels& panels, float* packed) {
  std::fill(packed + panels.offset_of(panels.count() - 1), packed + panels.size(), 0);
  for_each_weight(panels, packed, [&](float& weight, int64_t k, int64_t n) {
    weight = matrix.data[k * matrix.row_stride + n * matrix.column_stride];
  });
}

void unpack_folded(const Panels& panels, const float* packed, float* matrix) {
  for_each_weight(panels, packed,
                  [&](float weight, int64_t k, int64_t n) { matrix[k * panels.columns() + n] = weight; });
}

}  // namespace

const Format kFoldedFormat = {
    .name = "folded",
    .lanes_per_column = 2,
    .pack = pack_folded,
    .unpack = unpack_folded,
    .multiply_panel = [](BlockProduct& work,
                         int64_t /*first_column*/) { work.target.kernels.multiply_folded(work.panel); },
};

}  // namespace runnel::cpu

// Weights as float32, for the plain kernel.
#include <algorithm>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

void pack_plain(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  if (panels.columns() != panels.padded_columns()) {
    std::fill(packed + panels.offset_of(panels.count() - 1), packed + panels.body_size(), 0);
  }
  // Long rows are read along, a few at a time, since walking down one panel would defeat the prefetcher.
  constexpr int64_t kFewPanels = 4;
  const int64_t band = matrix.column_stride == 1 && panels.count() > kFewPanels ? 8 : panels.depth();
  for (int64_t row = 0; row < panels.depth(); row += band) {
    for_each_panel(panels, packed, [&](Rows to, int64_t first) {
      const Extent part{std::min(band, panels.depth() - row), std::min(to.stride, panels.columns() - first)};
      copy_matrix(kernels, matrix.from_row(row).from_column(first), to.from(row), part);
    });
  }
}

void unpack_plain(const Panels& panels, const float* packed, float* matrix) {
  for_each_panel(panels, packed, [&](ConstRows from, int64_t first) {
    const int64_t columns = std::min(from.stride, panels.columns() - first);
    for (int64_t k = 0; k < panels.depth(); ++k) {
      std::copy_n(from.row(k), columns, matrix + k * panels.columns() + first);
    }
  });
}

}  // namespace

const Format kPlainFormat = {
    .name = "",
    .takes_twin_panels = true,
    .pack = pack_plain,
    .unpack = unpack_plain,
    .multiply_panel = [](BlockProduct& work,
                         int64_t /*first_column*/) { work.target.kernels.multiply_panel(work.panel); },
};

}  // namespace runnel::cpu

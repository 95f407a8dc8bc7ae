// Weights as float32, for the plain kernel.
#include <algorithm>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

void pack_plain(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  for_each_panel(panels, packed, [&](Rows to, int64_t first) {
    const int64_t columns = std::min(to.stride, panels.columns() - first);
    if (columns != to.stride) std::fill_n(to.data, panels.depth() * to.stride, 0);
    copy_matrix(kernels, matrix.from_column(first), to, {panels.depth(), columns});
  });
}

void unpack_plain(const Panels& panels, const float* packed, float* matrix) {
  for_each_panel(panels, packed, [&](ConstRows from, int64_t first) {
    const int64_t columns = std::min(from.stride, panels.columns() - first);
    for (int64_t k = 0; k < panels.depth(); ++k)
      std::copy_n(from.row(k), columns, matrix + k * panels.columns() + first);
  });
}

}  // namespace

const Format kPlainFormat = {
    .name = "",
    .pack = pack_plain,
    .unpack = unpack_plain,
    .multiply_panel = [](BlockProduct& work,
                         int64_t /*first_column*/) { work.target.kernels.multiply_panel(work.panel); },
};

}  // namespace runnel::cpu

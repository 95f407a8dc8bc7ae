// Weights with so few columns that a panel would leave most lanes idle. Each column lies on its own, and vectors run
// along the depth instead.
#include <algorithm>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

void pack_columns(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  copy_matrix(kernels, matrix.transposed(), {packed, panels.depth()}, {panels.columns(), panels.depth()});
}

void unpack_columns(const Panels& panels, const float* packed, float* matrix) {
  for (int64_t k = 0; k < panels.depth(); ++k) {
    for (int64_t n = 0; n < panels.columns(); ++n) matrix[k * panels.columns() + n] = packed[n * panels.depth() + k];
  }
}

}  // namespace

const Format kColumnFormat = {
    .name = "dot",
    .takes_whole_depth = true,
    .time_share = 0.25,
    .pack = pack_columns,
    .unpack = unpack_columns,
    .multiply_panel = [](BlockProduct& work,
                         int64_t /*first_column*/) { work.target.kernels.multiply_columns(work.panel); },
};

}  // namespace runnel::cpu

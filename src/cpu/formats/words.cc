// The two halves of Winograd's convolution of codes: exact products of int16, and the finishing of sums that are
// already made.
#include "cpu/formats.h"

namespace runnel::cpu {

const Format kWordFormat = {
    .name = "int8",
    .takes_whole_depth = true,
    .pack = [](const Kernels& kernels, StridedMatrix words, const Panels& panels,
               float* packed) { kPlainFormat.pack(kernels, words, panels, packed); },
    .multiply_panel = [](BlockProduct& work,
                         int64_t /*first_column*/) { work.target.kernels.code_winograd.multiply(work.panel); },
};

const Format kSumFormat = {
    .name = "",
    .multiply_panel =
        [](BlockProduct& work, int64_t first_column) {
          work.panel.a = work.product.a.from(0, first_column);
          work.target.kernels.code_winograd.finish_sums(work.panel);
        },
};

}  // namespace runnel::cpu

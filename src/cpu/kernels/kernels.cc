#include "cpu/kernels/kernels.h"

namespace runnel::cpu {

const Kernels& kernels_for(Isa isa) {
  static const auto kTables = [] {
    std::array<Kernels, kIsaCount> tables{};
    for (const Isa supported : supported_isas()) {
      Kernels& table = tables.at(static_cast<size_t>(supported));
      table.isa = supported;
      for (const auto add :
           {add_attention_kernels, add_balance_kernels, add_code_kernels, add_code_product_kernels,
            add_code_winograd_kernels, add_conversion_kernels, add_depthwise_kernels, add_elementwise_kernels,
            add_movement_kernels, add_narrow_product_kernels, add_paired_kernels, add_product_kernels, add_row_kernels,
            add_scaled_product_kernels, add_window_kernels, add_winograd_kernels}) {
        add(supported, table);
      }
    }
    return tables;
  }();
  return kTables.at(static_cast<size_t>(isa));
}

}  // namespace runnel::cpu

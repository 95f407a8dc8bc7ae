#include "cpu/kernels/typed/kernels.h"

namespace runnel::cpu::typed {

const Kernels& kernels_beside(const cpu::Kernels& kernels) {
  static const auto kTables = [] {
    std::array<Kernels, kIsaCount> tables{};
    for (const Isa isa : supported_isas()) {
      for (const auto add : {add_arithmetic_kernels, add_copy_kernels, add_function_kernels, add_product_kernels,
                             add_reduction_kernels}) {
        add(isa, tables.at(static_cast<size_t>(isa)));
      }
    }
    return tables;
  }();
  return kTables.at(static_cast<size_t>(kernels.isa));
}

}  // namespace runnel::cpu::typed

#include "cpu/target.h"

#include <unistd.h>

#include <algorithm>

#include "base/strided.h"

namespace runnel::cpu {
namespace {

int64_t second_level_floats() {
  constexpr int64_t kUsual = 512 << 10;  // Where the system does not say, as on most Arm machines.
  const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return std::clamp<int64_t>(bytes > 0 ? bytes : kUsual, 256 << 10, 2 << 20) / static_cast<int64_t>(sizeof(float));
}

/// AMD's cores add on units of their own. Intel's share them with the multipliers, and gain nothing.
bool pairs_products([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return kernels_for(isa).multiply_paired != nullptr && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace

const Target& target_for(Isa isa, Precision precision) {
  static const std::vector<Target> kTargets = [] {
    const int64_t cache_floats = second_level_floats();  // In a virtual machine, asking the processor is slow.
    std::vector<Target> targets;
    for (int index = 0; index < kIsaCount; ++index) {
      const auto each = static_cast<Isa>(index);
      const Kernels& kernels = kernels_for(each);
      for (const bool rounds : {false, kernels.int16[0].multiply != nullptr}) {
        targets.push_back({kernels, cache_floats, pairs_products(each), rounds});
      }
    }
    return targets;
  }();
  return kTargets.at(2 * static_cast<size_t>(isa) + (precision == Precision::kFast ? 1 : 0));
}

AnyRows any_rows_of(const Tensor& tensor) {
  const auto size = static_cast<int64_t>(element_size(tensor.dtype()));
  if (tensor.is_dense()) return {tensor.data(), tensor.rank() == 0 ? 1 : tensor.dim(-1), size};
  return {tensor.data(), Layout::of(tensor).row_stride().value(), size};
}

}  // namespace runnel::cpu

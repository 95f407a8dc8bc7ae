#include "cpu/kernels/isa.h"

#include "cpu/kernels/targets.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"

namespace runnel::cpu {

std::string to_string(Isa isa) {
  constexpr std::array<const char*, kIsaCount> kNames = {"portable", "neon", "avx2", "avx512"};
  return kNames.at(static_cast<size_t>(isa));
}

std::vector<Isa> supported_isas() {
  static const int64_t kSupported = hwy::SupportedTargets() & HWY_TARGETS;
  std::vector<Isa> isas = {Isa::kPortable};
  if ((kSupported & HWY_NEON) != 0) isas.push_back(Isa::kNeon);
  if ((kSupported & HWY_AVX2) != 0) isas.push_back(Isa::kAvx2);
  if ((kSupported & HWY_AVX3) != 0) isas.push_back(Isa::kAvx512);
  return isas;
}

Isa chosen_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* variable = std::getenv("RUNNEL_ISA");
  const std::string_view cap = variable != nullptr ? variable : "";
  if (cap.empty() || cap == "avx512vnni") return isas.back();  // No float kernel needs more than AVX-512 itself.
  for (const Isa limit : {Isa::kPortable, Isa::kNeon, Isa::kAvx2, Isa::kAvx512}) {
    if (to_string(limit) == cap) return *(std::ranges::upper_bound(isas, limit) - 1);
  }
  fail(ErrorCode::kInvalidArgument, "RUNNEL_ISA is \"{}\", but must be portable, avx2, avx512, avx512vnni or neon",
       cap);
}

}  // namespace runnel::cpu

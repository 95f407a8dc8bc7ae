#include "cpu/kernels/isa.h"

#include "cpu/kernels/targets.h"

#include <hwy/targets.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"

namespace runnel::cpu {

namespace {

constexpr std::array<std::string_view, kIsaCount> kNames = {"portable", "neon",   "neondot",   "avx2",
                                                            "avxvnni",  "avx512", "avx512vnni"};

}  // namespace

std::string to_string(Isa isa) { return std::string(kNames.at(static_cast<size_t>(isa))); }

std::vector<Isa> supported_isas() {
  static const int64_t kSupported = hwy::SupportedTargets() & HWY_TARGETS;
  std::vector<Isa> isas = {Isa::kPortable};
  [[maybe_unused]] const auto add = [&](int64_t vectors, Isa plain, bool has_dots, Isa with_dots) {
    if ((kSupported & vectors) == 0) return;
    isas.push_back(plain);
    if (has_dots) isas.push_back(with_dots);
  };
#if defined(__x86_64__)
  add(HWY_AVX2, Isa::kAvx2, __builtin_cpu_supports("avxvnni"), Isa::kAvxVnni);
  add(HWY_AVX3, Isa::kAvx512, __builtin_cpu_supports("avx512vnni"), Isa::kAvx512Vnni);
#elif defined(__aarch64__)
  add(HWY_NEON, Isa::kNeon, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, Isa::kNeonDot);
#endif
  return isas;
}

Isa chosen_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* variable = std::getenv("RUNNEL_ISA");
  const std::string_view cap = variable != nullptr ? variable : "";
  if (cap.empty()) return isas.back();
  const auto* limit = std::ranges::find(kNames, cap);
  require(limit != kNames.end(), "RUNNEL_ISA is \"{}\", but must be one of {}", cap, join(kNames));
  return *(std::ranges::upper_bound(isas, static_cast<Isa>(limit - kNames.begin())) - 1);
}

}  // namespace runnel::cpu

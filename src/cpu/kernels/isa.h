// The instruction sets that kernels are built for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace runnel::cpu {

/// Each kind of vectors comes alone, and with an instruction for dot products of small integers.
enum class Isa : uint8_t { kPortable, kNeon, kNeonDot, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni };

inline constexpr int kIsaCount = 7;

constexpr bool has_dot_products(Isa isa) {
  return isa == Isa::kNeonDot || isa == Isa::kAvxVnni || isa == Isa::kAvx512Vnni;
}

/// As RUNNEL_ISA spells it.
std::string to_string(Isa isa);

/// Those that this processor has, the best last.
std::vector<Isa> supported_isas();

/// The best that RUNNEL_ISA allows.
Isa chosen_isa();

}  // namespace runnel::cpu

// The instruction sets that kernels are built for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace runnel::cpu {

enum class Isa : uint8_t { kPortable, kNeon, kAvx2, kAvx512 };

inline constexpr int kIsaCount = 4;

/// As RUNNEL_ISA spells it.
std::string to_string(Isa isa);

/// Those that this processor has, the best last.
std::vector<Isa> supported_isas();

/// The best that RUNNEL_ISA allows.
Isa chosen_isa();

}  // namespace runnel::cpu

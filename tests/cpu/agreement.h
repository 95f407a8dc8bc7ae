// The tuned device is tested from outside, against the reference.
#pragma once

#include <string>

#include "cpu/kernels/isa.h"
#include "support/compare.h"
#include "support/example.h"

namespace runnel::test {

/// The promise of full precision. Plain kernels are held to the tighter default.
inline constexpr Tolerance kFullPrecision{.relative = 1e-4};

/// Some kernels have no portable form.
inline bool has_vectors() { return cpu::supported_isas().back() != cpu::Isa::kPortable; }

/// Runs an example on each instruction set. Its outputs must be close to the reference's, and have the same bits on any
/// number of threads. Returns the names of all the kernels that ran.
std::string expect_agreement(Example& example, const Wires& outputs, const Tolerance& tolerance = {});

/// The same for what `build` makes of each seed below `count`, up to the first that fails.
std::string expect_agreement_on_seeds(int count, FunctionRef<Wire(Example&)> build, const Tolerance& tolerance = {});

}  // namespace runnel::test

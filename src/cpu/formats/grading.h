#pragma once

#include "cpu/kernels/grades.h"
#include "cpu/kernels/operands.h"

namespace runnel::cpu {

/// Sorts the steps of a panel of int8 words in place, and fills in `grades`, which start as zeros.
void grade_steps(Rows panel, int64_t steps, GradesOf<uint32_t> grades);

/// The same for a panel whose steps stay in order, and all count as large.
void grade_as_large(ConstRows panel, int64_t steps, GradesOf<uint32_t> grades);

}  // namespace runnel::cpu

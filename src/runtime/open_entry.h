#pragma once

#include "runtime/schedule.h"

namespace runnel {

/// Infers, prepares and runs an entry that has counted operands. Views of counted tensors copy nothing, and a
/// concatenation lengthens a growing tensor in place.
void run_open_entry(const Plan& plan, const Schedule::Entry& entry, RunContext& run, SubgraphRunner& subgraphs);

}  // namespace runnel

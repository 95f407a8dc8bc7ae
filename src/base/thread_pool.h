// The process's one thread pool.
#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace runnel {

/// `seat` tells the threads of one region apart: it is below the region's thread count, and 0 for the caller.
using ParallelTask = FunctionRef<void(int64_t index, int seat)>;

/// Runs `task` for each index below `count`, on the caller and up to `threads - 1` workers that are free.
///
/// Each thread starts on its own consecutive share, so that successive regions keep their data in the same cores, and
/// then helps the others. Workers take on the caller's floating-point mode and memory budget. The first exception
/// ends the region and is thrown again here. A region inside a region runs on its caller alone.
void parallel_for(int64_t count, int threads, ParallelTask task);

}  // namespace runnel

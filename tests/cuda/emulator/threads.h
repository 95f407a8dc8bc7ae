// Runs a grid on one CPU thread, with a stack for each GPU thread.
#pragma once

#include <vector>

#include "machine.h"

namespace emulator {

struct Launch {
  const Kernel* kernel;
  Extent grid;
  Extent block;
  unsigned shared_bytes;
  unsigned cluster_size;  ///< Along y.
  std::vector<unsigned long long> arguments;
};

/// Each warp runs as far as it can before the next starts, so that a missing barrier shows. A deadlock aborts.
void run(const Launch& launch);

}  // namespace emulator

// A model on a GPU: its weights, and the stages that a run goes through.
#pragma once

#include "cuda/planner.h"
#include "cuda/runner.h"
#include "runtime/device.h"

namespace runnel::cuda {

/// Moves the weights to the GPU. `device` compiles the subgraphs.
std::shared_ptr<const Executable> make_executable(const std::shared_ptr<const Device>& device,
                                                  const Allocator& allocator, Planner planner, int threads);

}  // namespace runnel::cuda

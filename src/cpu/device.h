#pragma once

#include <memory>

#include "cpu/kernels/isa.h"
#include "runnel/model.hpp"
#include "runtime/device.h"

namespace runnel::cpu {

/// The tuned device. `threads` is for compiling; each run brings its own count.
std::shared_ptr<const Device> make_device(Isa isa, int threads, Precision precision = Precision::kFull);

/// The graph as the device runs it, with all its fusions.
std::shared_ptr<const Graph> fuse(std::shared_ptr<const Graph> graph, Isa isa, Precision precision = Precision::kFull);

/// A dense copy of a tensor in host memory, made by the tuned kernels.
Tensor dense_copy(const Tensor& tensor, RunContext& run);

/// The processor, its instruction sets, and the thread count with its reason.
DeviceInfo describe_device();

}  // namespace runnel::cpu

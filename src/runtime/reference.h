#pragma once

#include <memory>

#include "runtime/device.h"

namespace runnel {

/// The oracle. It interprets the graph as lowered, one plain `eval` after another, with no rewrites, no memory plan and
/// no tuned kernels.
std::shared_ptr<const Device> make_reference_device(int threads);

}  // namespace runnel

#pragma once

#include <memory>

#include "runnel/model.hpp"
#include "runtime/device.h"

namespace runnel {

/// The device that `options` name. One that is unknown or cannot be used is an error.
std::shared_ptr<const Device> open_device(const LoadOptions& options, int threads);

}  // namespace runnel

// The CUDA device.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runnel/model.hpp"
#include "runtime/device.h"

namespace runnel::cuda {

/// The number in "cuda:N", or 0 for "cuda". Nothing for any other name.
std::optional<int> ordinal_named(std::string_view device);

/// A GPU that cannot be used is an error.
std::shared_ptr<const Device> make_device(int ordinal, const LoadOptions& options, int threads);

/// One entry for each GPU, or else one that says why there is none.
std::vector<DeviceInfo> describe_devices();

}  // namespace runnel::cuda

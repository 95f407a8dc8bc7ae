// The one device, which is the CPU.
#pragma once

#include "nnrt/status.h"

namespace runnel::nnrt {

inline constexpr size_t kDeviceId = 1;

/// 0 stands for the first device.
inline void check_device(size_t device) { check(device == 0 || device == kDeviceId, "there is no device {}", device); }

}  // namespace runnel::nnrt

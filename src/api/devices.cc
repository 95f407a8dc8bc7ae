#include "api/devices.h"

#include "runtime/reference.h"

namespace runnel {

std::shared_ptr<const Device> open_device(const LoadOptions& options, int threads) {
  if (options.device == "cpu" || options.device == "reference") return make_reference_device(threads);
  fail(ErrorCode::kDevice, "there is no device \"{}\"; the devices are {}", options.device,
       join(devices(), ", ", [](const DeviceInfo& device) { return device.name; }));
}

std::vector<DeviceInfo> devices() {
  return {{"cpu", true, {}},
          {"reference", true, {{"purpose", "plain evaluation in double, to check results against"}}}};
}

}  // namespace runnel

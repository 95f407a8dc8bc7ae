#include "api/devices.h"

#include "cpu/device.h"
#include "runtime/reference.h"

namespace runnel {

std::shared_ptr<const Device> open_device(const LoadOptions& options, int threads) {
  if (options.device == "cpu") return cpu::make_device(cpu::chosen_isa(), threads);
  if (options.device == "reference") return make_reference_device(threads);
  fail(ErrorCode::kDevice, "there is no device \"{}\"; the devices are {}", options.device,
       join(devices(), ", ", [](const DeviceInfo& device) { return device.name; }));
}

std::vector<DeviceInfo> devices() {
  return {cpu::describe_device(),
          {"reference", true, {{"purpose", "plain evaluation in double, to check results against"}}}};
}

}  // namespace runnel

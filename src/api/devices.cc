#include "api/devices.h"

#include "cpu/device.h"
#include "cuda/device.h"
#include "runtime/reference.h"

namespace runnel {

std::shared_ptr<const Device> open_device(const LoadOptions& options, int threads) {
  if (options.device == "cpu") return cpu::make_device(cpu::chosen_isa(), threads, options.precision);
  if (options.device == "reference") return make_reference_device(threads);
  if (const auto gpu = cuda::ordinal_named(options.device)) return cuda::make_device(*gpu, options, threads);
  fail(ErrorCode::kDevice, "there is no device \"{}\"; the devices are {}", options.device,
       join(devices(), ", ", [](const DeviceInfo& device) { return device.name; }));
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all = cuda::describe_devices();
  all.insert(all.begin(), cpu::describe_device());
  all.push_back({"reference", true, {{"purpose", "plain evaluation in double, to check results against"}}});
  return all;
}

}  // namespace runnel

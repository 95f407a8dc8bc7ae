#include "nnrt/devices.h"

#include <tuple>
#include <utility>

#include "neural_network_runtime/neural_network_core.h"

using namespace runnel::nnrt;  // NOLINT(google-build-using-namespace)

OH_NN_ReturnCode OH_NNDevice_GetAllDevicesID(const size_t** ids, uint32_t* count) {
  return guarded([&] { std::tie(vacant(ids), at(count)) = std::pair(&kDeviceId, 1); });
}

OH_NN_ReturnCode OH_NNDevice_GetName(size_t device, const char** name) {
  return guarded([&] {
    check_device(device);
    vacant(name) = "Runnel-CPU";
  });
}

OH_NN_ReturnCode OH_NNDevice_GetType(size_t device, OH_NN_DeviceType* type) {
  return guarded([&] {
    check_device(device);
    at(type) = OH_NN_CPU;
  });
}

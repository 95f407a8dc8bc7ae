// Asynchronous runs, shared memory, and caches in buffers: the calls that exist only so that programs link.
#include "neural_network_runtime/neural_network_runtime.h"

NN_Tensor* OH_NNTensor_CreateWithFd(size_t, NN_TensorDesc*, int, size_t, size_t) { return nullptr; }
OH_NN_ReturnCode OH_NNTensor_GetFd(const NN_Tensor*, int*) { return OH_NN_UNSUPPORTED; }

OH_NN_ReturnCode OH_NNCompilation_ExportCacheToBuffer(OH_NNCompilation*, const void*, size_t, size_t*) {
  return OH_NN_UNSUPPORTED;
}

OH_NN_ReturnCode OH_NNCompilation_ImportCacheFromBuffer(OH_NNCompilation*, const void*, size_t) {
  return OH_NN_UNSUPPORTED;
}

OH_NN_ReturnCode OH_NNExecutor_SetOnRunDone(OH_NNExecutor*, NN_OnRunDone) { return OH_NN_UNSUPPORTED; }
OH_NN_ReturnCode OH_NNExecutor_SetOnServiceDied(OH_NNExecutor*, NN_OnServiceDied) { return OH_NN_UNSUPPORTED; }

OH_NN_ReturnCode OH_NNExecutor_RunAsync(OH_NNExecutor*, NN_Tensor*[], size_t, NN_Tensor*[], size_t, int32_t, void*) {
  return OH_NN_UNSUPPORTED;
}

OH_NN_Memory* OH_NNExecutor_AllocateInputMemory(OH_NNExecutor*, uint32_t, size_t) { return nullptr; }
OH_NN_Memory* OH_NNExecutor_AllocateOutputMemory(OH_NNExecutor*, uint32_t, size_t) { return nullptr; }
void OH_NNExecutor_DestroyInputMemory(OH_NNExecutor*, uint32_t, OH_NN_Memory**) {}
void OH_NNExecutor_DestroyOutputMemory(OH_NNExecutor*, uint32_t, OH_NN_Memory**) {}

OH_NN_ReturnCode OH_NNExecutor_SetInputWithMemory(OH_NNExecutor*, uint32_t, const OH_NN_Tensor*, const OH_NN_Memory*) {
  return OH_NN_UNSUPPORTED;
}

OH_NN_ReturnCode OH_NNExecutor_SetOutputWithMemory(OH_NNExecutor*, uint32_t, const OH_NN_Memory*) {
  return OH_NN_UNSUPPORTED;
}

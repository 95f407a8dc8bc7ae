/* NNRt's devices, tensors, compilations and executors.
 *
 * A function that gives a pointer through an argument needs that pointer to be NULL beforehand, and keeps the memory
 * that it points to. A constructor returns NULL if it fails. The reason for a failure goes to standard error. */
#pragma once

#include "neural_network_runtime/neural_network_runtime_type.h"

#ifdef __cplusplus
extern "C" {
#endif

/* There is one device, the CPU. The id 0 stands for the first. */
OH_NN_API OH_NN_ReturnCode OH_NNDevice_GetAllDevicesID(const size_t** ids, uint32_t* count);
OH_NN_API OH_NN_ReturnCode OH_NNDevice_GetName(size_t device, const char** name);
OH_NN_API OH_NN_ReturnCode OH_NNDevice_GetType(size_t device, OH_NN_DeviceType* type);

OH_NN_API NN_TensorDesc* OH_NNTensorDesc_Create(void);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_Destroy(NN_TensorDesc** desc);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_SetName(NN_TensorDesc* desc, const char* name);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_GetName(const NN_TensorDesc* desc, const char** name);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_SetDataType(NN_TensorDesc* desc, OH_NN_DataType type);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_GetDataType(const NN_TensorDesc* desc, OH_NN_DataType* type);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_SetShape(NN_TensorDesc* desc, const int32_t* shape, size_t rank);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_GetShape(const NN_TensorDesc* desc, int32_t** shape, size_t* rank);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_SetFormat(NN_TensorDesc* desc, OH_NN_Format format);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_GetFormat(const NN_TensorDesc* desc, OH_NN_Format* format);
/* For a dynamic shape, these two give 0 and OH_NN_DYNAMIC_SHAPE. */
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_GetElementCount(const NN_TensorDesc* desc, size_t* count);
OH_NN_API OH_NN_ReturnCode OH_NNTensorDesc_GetByteSize(const NN_TensorDesc* desc, size_t* size);

/* The tensor keeps a copy of the description. A dynamic shape needs the second form. */
OH_NN_API NN_Tensor* OH_NNTensor_Create(size_t device, NN_TensorDesc* desc);
OH_NN_API NN_Tensor* OH_NNTensor_CreateWithSize(size_t device, NN_TensorDesc* desc, size_t size);
OH_NN_API OH_NN_ReturnCode OH_NNTensor_Destroy(NN_Tensor** tensor);
OH_NN_API NN_TensorDesc* OH_NNTensor_GetTensorDesc(const NN_Tensor* tensor);
OH_NN_API void* OH_NNTensor_GetDataBuffer(const NN_Tensor* tensor);
OH_NN_API OH_NN_ReturnCode OH_NNTensor_GetSize(const NN_Tensor* tensor, size_t* size);
OH_NN_API OH_NN_ReturnCode OH_NNTensor_GetOffset(const NN_Tensor* tensor, size_t* offset);

OH_NN_API OH_NNCompilation* OH_NNCompilation_Construct(const OH_NNModel* model);
/* An offline model is any that Runnel loads. A buffer must last until the compilation has been built. */
OH_NN_API OH_NNCompilation* OH_NNCompilation_ConstructWithOfflineModelFile(const char* path);
OH_NN_API OH_NNCompilation* OH_NNCompilation_ConstructWithOfflineModelBuffer(const void* buffer, size_t size);
OH_NN_API OH_NNCompilation* OH_NNCompilation_ConstructForCache(void);
OH_NN_API void OH_NNCompilation_Destroy(OH_NNCompilation** compilation);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_SetDevice(OH_NNCompilation* compilation, size_t device);
/* The folder must exist, and serve one model. A cache of this version is loaded, and an older one replaced. */
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_SetCache(OH_NNCompilation* compilation, const char* folder,
                                                     uint32_t version);
/* These four are checked, and change nothing on the CPU. */
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_SetPerformanceMode(OH_NNCompilation* compilation,
                                                               OH_NN_PerformanceMode mode);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_SetPriority(OH_NNCompilation* compilation, OH_NN_Priority priority);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_EnableFloat16(OH_NNCompilation* compilation, bool enable);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_AddExtensionConfig(OH_NNCompilation* compilation, const char* name,
                                                               const void* value, size_t size);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_Build(OH_NNCompilation* compilation);

/* An executor may outlive its compilation. Its runs take turns. */
OH_NN_API OH_NNExecutor* OH_NNExecutor_Construct(OH_NNCompilation* compilation);
OH_NN_API void OH_NNExecutor_Destroy(OH_NNExecutor** executor);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_GetInputCount(const OH_NNExecutor* executor, size_t* count);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_GetOutputCount(const OH_NNExecutor* executor, size_t* count);
OH_NN_API NN_TensorDesc* OH_NNExecutor_CreateInputTensorDesc(const OH_NNExecutor* executor, size_t index);
OH_NN_API NN_TensorDesc* OH_NNExecutor_CreateOutputTensorDesc(const OH_NNExecutor* executor, size_t index);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_GetInputDimRange(const OH_NNExecutor* executor, size_t index, size_t** least,
                                                          size_t** most, size_t* rank);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_RunSync(OH_NNExecutor* executor, NN_Tensor* inputs[], size_t input_count,
                                                 NN_Tensor* outputs[], size_t output_count);
/* The shape that the latest run gave. */
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_GetOutputShape(OH_NNExecutor* executor, uint32_t index, int32_t** shape,
                                                        uint32_t* rank);

/* These answer OH_NN_UNSUPPORTED, or NULL. */
OH_NN_API NN_Tensor* OH_NNTensor_CreateWithFd(size_t device, NN_TensorDesc* desc, int fd, size_t size, size_t offset);
OH_NN_API OH_NN_ReturnCode OH_NNTensor_GetFd(const NN_Tensor* tensor, int* fd);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_ExportCacheToBuffer(OH_NNCompilation* compilation, const void* buffer,
                                                                size_t capacity, size_t* size);
OH_NN_API OH_NN_ReturnCode OH_NNCompilation_ImportCacheFromBuffer(OH_NNCompilation* compilation, const void* buffer,
                                                                  size_t size);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_SetOnRunDone(OH_NNExecutor* executor, NN_OnRunDone callback);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_SetOnServiceDied(OH_NNExecutor* executor, NN_OnServiceDied callback);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_RunAsync(OH_NNExecutor* executor, NN_Tensor* inputs[], size_t input_count,
                                                  NN_Tensor* outputs[], size_t output_count, int32_t timeout,
                                                  void* user);

#ifdef __cplusplus
}
#endif

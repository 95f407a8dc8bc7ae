/* Building a model with NNRt's calls. neural_network_core.h compiles and runs it, and states the common rules. */
#pragma once

#include "neural_network_runtime/neural_network_core.h"

#ifdef __cplusplus
extern "C" {
#endif

OH_NN_API NN_QuantParam* OH_NNQuantParam_Create(void);
OH_NN_API OH_NN_ReturnCode OH_NNQuantParam_SetScales(NN_QuantParam* quantization, const double* scales, size_t count);
OH_NN_API OH_NN_ReturnCode OH_NNQuantParam_SetZeroPoints(NN_QuantParam* quantization, const int32_t* zero_points,
                                                         size_t count);
OH_NN_API OH_NN_ReturnCode OH_NNQuantParam_SetNumBits(NN_QuantParam* quantization, const uint32_t* bits, size_t count);
OH_NN_API OH_NN_ReturnCode OH_NNQuantParam_Destroy(NN_QuantParam** quantization);

OH_NN_API OH_NNModel* OH_NNModel_Construct(void);
OH_NN_API void OH_NNModel_Destroy(OH_NNModel** model);
/* Tensors are numbered from 0, in the order of adding. */
OH_NN_API OH_NN_ReturnCode OH_NNModel_AddTensorToModel(OH_NNModel* model, const NN_TensorDesc* desc);
/* Copies the data, and so makes the tensor a constant. */
OH_NN_API OH_NN_ReturnCode OH_NNModel_SetTensorData(OH_NNModel* model, uint32_t index, const void* data, size_t size);
OH_NN_API OH_NN_ReturnCode OH_NNModel_SetTensorQuantParams(OH_NNModel* model, uint32_t index,
                                                           NN_QuantParam* quantization);
OH_NN_API OH_NN_ReturnCode OH_NNModel_SetTensorType(OH_NNModel* model, uint32_t index, OH_NN_TensorType type);
/* Checks the counts and the parameters. The operands' types and shapes are checked when the model is compiled. */
OH_NN_API OH_NN_ReturnCode OH_NNModel_AddOperation(OH_NNModel* model, OH_NN_OperationType operation,
                                                   const OH_NN_UInt32Array* parameters, const OH_NN_UInt32Array* inputs,
                                                   const OH_NN_UInt32Array* outputs);
OH_NN_API OH_NN_ReturnCode OH_NNModel_SpecifyInputsAndOutputs(OH_NNModel* model, const OH_NN_UInt32Array* inputs,
                                                              const OH_NN_UInt32Array* outputs);
OH_NN_API OH_NN_ReturnCode OH_NNModel_Finish(OH_NNModel* model);
/* Of a finished model: whether each operation can be compiled, with the operands that it has. */
OH_NN_API OH_NN_ReturnCode OH_NNModel_GetAvailableOperations(OH_NNModel* model, size_t device, const bool** available,
                                                             uint32_t* count);

/* The older forms. */
OH_NN_API OH_NN_ReturnCode OH_NNModel_AddTensor(OH_NNModel* model, const OH_NN_Tensor* tensor);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_SetInput(OH_NNExecutor* executor, uint32_t index, const OH_NN_Tensor* tensor,
                                                  const void* data, size_t size);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_SetOutput(OH_NNExecutor* executor, uint32_t index, void* buffer, size_t size);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_Run(OH_NNExecutor* executor);

/* Shared memory. These answer OH_NN_UNSUPPORTED, or NULL. */
OH_NN_API OH_NN_Memory* OH_NNExecutor_AllocateInputMemory(OH_NNExecutor* executor, uint32_t index, size_t size);
OH_NN_API OH_NN_Memory* OH_NNExecutor_AllocateOutputMemory(OH_NNExecutor* executor, uint32_t index, size_t size);
OH_NN_API void OH_NNExecutor_DestroyInputMemory(OH_NNExecutor* executor, uint32_t index, OH_NN_Memory** memory);
OH_NN_API void OH_NNExecutor_DestroyOutputMemory(OH_NNExecutor* executor, uint32_t index, OH_NN_Memory** memory);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_SetInputWithMemory(OH_NNExecutor* executor, uint32_t index,
                                                            const OH_NN_Tensor* tensor, const OH_NN_Memory* memory);
OH_NN_API OH_NN_ReturnCode OH_NNExecutor_SetOutputWithMemory(OH_NNExecutor* executor, uint32_t index,
                                                             const OH_NN_Memory* memory);

#ifdef __cplusplus
}
#endif

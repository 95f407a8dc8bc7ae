/* Builds, compiles and runs a model of one operation with NNRt's calls: it pads a vector with nines. */
#include <neural_network_runtime/neural_network_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kInput, kPaddings, kValue, kOutput }; /* The tensors, in the order of adding. */

static void check(OH_NN_ReturnCode code) {
  if (code != OH_NN_SUCCESS) exit(1); /* The library has said why. */
}

static void add_tensor(OH_NNModel* model, OH_NN_DataType type, const int32_t* shape, size_t rank) {
  NN_TensorDesc* desc = OH_NNTensorDesc_Create();
  check(OH_NNTensorDesc_SetDataType(desc, type));
  check(OH_NNTensorDesc_SetShape(desc, shape, rank));
  check(OH_NNModel_AddTensorToModel(model, desc));
  check(OH_NNTensorDesc_Destroy(&desc));
}

static OH_NNModel* make_model(void) {
  OH_NNModel* model = OH_NNModel_Construct();
  add_tensor(model, OH_NN_FLOAT32, (int32_t[]){3}, 1);
  add_tensor(model, OH_NN_INT32, (int32_t[]){1, 2}, 2);
  add_tensor(model, OH_NN_FLOAT32, (int32_t[]){1}, 1);
  add_tensor(model, OH_NN_FLOAT32, (int32_t[]){6}, 1);

  const int32_t paddings[] = {1, 2};
  const float value = 9;
  check(OH_NNModel_SetTensorData(model, kPaddings, paddings, sizeof paddings));
  check(OH_NNModel_SetTensorData(model, kValue, &value, sizeof value));
  check(OH_NNModel_SetTensorType(model, kValue, OH_NN_PAD_CONSTANT_VALUE));

  const OH_NN_UInt32Array parameters = {(uint32_t[]){kValue}, 1};
  const OH_NN_UInt32Array operands = {(uint32_t[]){kInput, kPaddings}, 2};
  const OH_NN_UInt32Array inputs = {(uint32_t[]){kInput}, 1};
  const OH_NN_UInt32Array outputs = {(uint32_t[]){kOutput}, 1};
  check(OH_NNModel_AddOperation(model, OH_NN_OPS_PAD, &parameters, &operands, &outputs));
  check(OH_NNModel_SpecifyInputsAndOutputs(model, &inputs, &outputs));
  check(OH_NNModel_Finish(model));
  return model;
}

static NN_Tensor* make_tensor(NN_TensorDesc* desc) {
  NN_Tensor* tensor = OH_NNTensor_Create(0, desc);
  if (tensor == NULL) exit(1);
  check(OH_NNTensorDesc_Destroy(&desc));
  return tensor;
}

int main(void) {
  OH_NNModel* model = make_model();
  OH_NNCompilation* compilation = OH_NNCompilation_Construct(model);
  check(OH_NNCompilation_Build(compilation));
  OH_NNExecutor* executor = OH_NNExecutor_Construct(compilation);
  OH_NNCompilation_Destroy(&compilation);
  OH_NNModel_Destroy(&model);

  NN_Tensor* input = make_tensor(OH_NNExecutor_CreateInputTensorDesc(executor, 0));
  NN_Tensor* output = make_tensor(OH_NNExecutor_CreateOutputTensorDesc(executor, 0));
  const float numbers[] = {1, 2, 3};
  memcpy(OH_NNTensor_GetDataBuffer(input), numbers, sizeof numbers);
  check(OH_NNExecutor_RunSync(executor, &input, 1, &output, 1));
  const float* padded = OH_NNTensor_GetDataBuffer(output);
  for (int i = 0; i < 6; ++i) printf("%g%c", padded[i], i < 5 ? ' ' : '\n');

  check(OH_NNTensor_Destroy(&input));
  check(OH_NNTensor_Destroy(&output));
  OH_NNExecutor_Destroy(&executor);
  return 0;
}

/* The C interface of DLR, the runtime for models compiled by SageMaker Neo, as Runnel's libdlr.so provides it.
 *
 * Unless noted, a function returns 0, or -1 after setting the calling thread's last error. Strings that it gives live
 * as long as the model. One thread uses a model at a time. */
#ifndef DLR_H_
#define DLR_H_

/* NOLINTBEGIN: this is C, with DLR's names. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DLR_MAJOR 1
#define DLR_MINOR 10
#define DLR_PATCH 1
#define DLR_MAKE_VERSION(major, minor, patch) ((major) * 10000 + (minor) * 100 + (patch))
#define DLR_VERSION DLR_MAKE_VERSION(DLR_MAJOR, DLR_MINOR, DLR_PATCH)

#define DLR_DLL __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef void* DLRModelHandle;

typedef enum DLRModelElemType {
  HEXAGON_LIB,
  NEO_METADATA,
  TVM_GRAPH,
  TVM_LIB,
  TVM_PARAMS,
  RELAY_EXEC,
  TF2_SAVED_MODEL
} DLRModelElemType;

/* One part of a model: a file if `path` is not null, else `data`. A graph or metadata in memory ends with a zero byte,
 * and needs no `data_size`. The library must be a file. */
typedef struct ModelElem {
  const DLRModelElemType type;
  const char* path;
  const void* data;
  const size_t data_size;
} DLRModelElem;

typedef void* (*DLRMallocFunctionPtr)(size_t size);
typedef void (*DLRFreeFunctionPtr)(void* memory);
typedef void* (*DLRMemalignFunctionPtr)(size_t alignment, size_t size);

/* Creating and running. `dev_type` is 1 for the CPU, or 2 for CUDA device `dev_id`. */

/* `model_path` is a folder, or a list of folders and files with colons between them. They hold a TVM artifact, whose
 * library is run as trusted code, or one .onnx, .tflite or .runnel file. */
DLR_DLL int CreateDLRModel(DLRModelHandle* handle, const char* model_path, int dev_type, int dev_id);
/* The elements may be freed afterwards. */
DLR_DLL int CreateDLRModelFromModelElem(DLRModelHandle* handle, const DLRModelElem* model_elems,
                                        size_t model_elems_size, int dev_type, int dev_id);
/* The outputs of each model feed the inputs of the next, in order. */
DLR_DLL int CreateDLRPipeline(DLRModelHandle* handle, int num_models, const char** model_paths, int dev_type,
                              int dev_id);
/* Sets `*handle` to null, which it may be already. */
DLR_DLL int DeleteDLRModel(DLRModelHandle* handle);
/* Every input must have been set. Inputs keep their values from run to run. */
DLR_DLL int RunDLRModel(DLRModelHandle* handle);

/* Inputs and weights. A size counts elements. A free size that nothing has fixed yet is -1. */

DLR_DLL int GetDLRNumInputs(DLRModelHandle* handle, int* num_inputs);
DLR_DLL int GetDLRInputName(DLRModelHandle* handle, int index, const char** input_name);
/* As NumPy names it, such as "float32". */
DLR_DLL int GetDLRInputType(DLRModelHandle* handle, int index, const char** input_type);
DLR_DLL int GetDLRInputSizeDim(DLRModelHandle* handle, int index, int64_t* size, int* dim);
DLR_DLL int GetDLRInputShape(DLRModelHandle* handle, int index, int64_t* shape);
/* Only a TVM artifact shows its weights. They are set and read as inputs are. */
DLR_DLL int GetDLRNumWeights(DLRModelHandle* handle, int* num_weights);
DLR_DLL int GetDLRWeightName(DLRModelHandle* handle, int index, const char** weight_name);

/* Copies. An input of fixed shape takes any shape with as many elements. */
DLR_DLL int SetDLRInput(DLRModelHandle* handle, const char* name, const int64_t* shape, const void* input, int dim);
/* The same from a DLTensor in host memory. A name that the model lacks is ignored. */
DLR_DLL int SetDLRInputTensor(DLRModelHandle* handle, const char* name, void* tensor);
/* Each run reads the DLTensor's own elements. It has the input's shape, and for a TVM artifact lies on a multiple of
 * 128 bytes. A name that the model lacks is ignored. */
DLR_DLL int SetDLRInputTensorZeroCopy(DLRModelHandle* handle, const char* name, void* tensor);
DLR_DLL int GetDLRInput(DLRModelHandle* handle, const char* name, void* input);

/* Outputs. With the back end "relayvm", each run may change their shapes and addresses. */

DLR_DLL int GetDLRNumOutputs(DLRModelHandle* handle, int* num_outputs);
DLR_DLL int GetDLROutputType(DLRModelHandle* handle, int index, const char** output_type);
DLR_DLL int GetDLROutputSizeDim(DLRModelHandle* handle, int index, int64_t* size, int* dim);
DLR_DLL int GetDLROutputShape(DLRModelHandle* handle, int index, int64_t* shape);
DLR_DLL int GetDLROutput(DLRModelHandle* handle, int index, void* out);
/* Points into the model's own memory, which the next run overwrites. */
DLR_DLL int GetDLROutputPtr(DLRModelHandle* handle, int index, const void** out);
/* Copies into a DLTensor of the output's type and shape. */
DLR_DLL int GetDLROutputTensor(DLRModelHandle* handle, int index, void* tensor);
/* Gives a DLManagedTensor that shares the model's own memory, and keeps it alive until its deleter is called. */
DLR_DLL int GetDLROutputManagedTensorPtr(DLRModelHandle* handle, int index, const void** tensor);

/* Whether the outputs have names. Those of a TVM artifact come from its .meta file. */
DLR_DLL int GetDLRHasMetadata(DLRModelHandle* handle, bool* has_metadata);
DLR_DLL int GetDLROutputName(DLRModelHandle* handle, const int index, const char** name);
DLR_DLL int GetDLROutputIndex(DLRModelHandle* handle, const char* name, int* index);
DLR_DLL int GetDLROutputByName(DLRModelHandle* handle, const char* name, void* out);

/* The model and the library. */

/* "relayvm" if the shapes of the outputs may vary, else "pipeline" or "tvm". */
DLR_DLL int GetDLRBackend(DLRModelHandle* handle, const char** name);
/* Returns the device type that the model's .meta file asks for, or -1 if it asks for none. */
DLR_DLL int GetDLRDeviceType(const char* model_path);
/* The version of DLR whose interface this is. */
DLR_DLL int GetDLRVersion(const char** out);
/* Runnel's version. Only Runnel's libdlr.so has this function. */
DLR_DLL const char* DLRGetRunnelVersion(void);
/* In ASCII, and valid until the calling thread's next failure. */
DLR_DLL const char* DLRGetLastError(void);

/* From the next run on. A number below 1 changes nothing. The default is TVM_NUM_THREADS, or else Runnel's. */
DLR_DLL int SetDLRNumThreads(DLRModelHandle* handle, int threads);
/* Has no effect: Runnel's threads stay within the process's affinity mask, and are never pinned. */
DLR_DLL int UseDLRCPUAffinity(DLRModelHandle* handle, int use);

/* Once both memalign and free are set, models created afterwards take from them their inputs and outputs, and all the
 * tensors of a TVM artifact. Nothing calls the malloc function. */
DLR_DLL int SetDLRCustomAllocatorMalloc(DLRMallocFunctionPtr custom_malloc_fn);
DLR_DLL int SetDLRCustomAllocatorFree(DLRFreeFunctionPtr custom_free_fn);
DLR_DLL int SetDLRCustomAllocatorMemalign(DLRMemalignFunctionPtr custom_memalign_fn);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif

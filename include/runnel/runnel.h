/* The C interface, in C99.
 *
 * A function that can fail returns a status, and leaves a message for runnel_last_error(). It writes its results only
 * on success, except that a handle to be made is first set to NULL. Whatever is returned through a pointer to a
 * non-constant handle belongs to the caller, and has a _free function, which accepts NULL. Text is UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runnel/export.hpp"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming) */

typedef enum runnel_status {
  RUNNEL_OK = 0,
  RUNNEL_INVALID_ARGUMENT = 1,
  RUNNEL_FILE = 2,
  RUNNEL_PARSE = 3,
  RUNNEL_INVALID_MODEL = 4,
  RUNNEL_UNSUPPORTED = 5,
  RUNNEL_INVALID_STATE = 6,
  RUNNEL_OUT_OF_MEMORY = 7,
  RUNNEL_CANCELLED = 8,
  RUNNEL_TIMEOUT = 9,
  RUNNEL_DEVICE = 10,
  RUNNEL_INTERNAL = 11
} runnel_status;

/* The message of this thread's latest failure, valid until its next; empty if there has been none. */
RUNNEL_API const char* runnel_last_error(void);
RUNNEL_API const char* runnel_version(void);

/* Replaces the process's warning handler. NULL restores the default, which writes to standard error. */
RUNNEL_API runnel_status runnel_set_warning_handler(void (*handler)(const char* message, void* user), void* user);

/* ---- Values ---- */

/* Element types, numbered as in ONNX. The numbers of its narrower types are accepted too. */
typedef int runnel_dtype;
enum {
  RUNNEL_UNDEFINED = 0,
  RUNNEL_FLOAT32 = 1,
  RUNNEL_UINT8 = 2,
  RUNNEL_INT8 = 3,
  RUNNEL_UINT16 = 4,
  RUNNEL_INT16 = 5,
  RUNNEL_INT32 = 6,
  RUNNEL_INT64 = 7,
  RUNNEL_STRING = 8,
  RUNNEL_BOOL = 9,
  RUNNEL_FLOAT16 = 10,
  RUNNEL_FLOAT64 = 11,
  RUNNEL_UINT32 = 12,
  RUNNEL_UINT64 = 13,
  RUNNEL_COMPLEX64 = 14,
  RUNNEL_COMPLEX128 = 15,
  RUNNEL_BFLOAT16 = 16
};

enum { RUNNEL_MAX_RANK = 12 };

/* An optional that holds something is simply that value, so a value of the last kind is an empty one. */
typedef enum runnel_kind { RUNNEL_TENSOR, RUNNEL_SEQUENCE, RUNNEL_MAP, RUNNEL_OPTIONAL } runnel_kind;

/* Whatever a model takes or gives. */
typedef struct runnel_value runnel_value;

/* A tensor's elements, in row-major order. The pointers are valid for as long as the value. */
typedef struct runnel_tensor {
  runnel_dtype dtype;
  size_t rank;
  const int64_t* shape;
  size_t count;
  const void* data; /* NULL for strings. */
  size_t byte_size;
} runnel_tensor;

/* A tensor that borrows `data`, which must outlive it and any binding of it. `byte_size` must be exactly its size. */
RUNNEL_API runnel_status runnel_tensor_view(runnel_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                            size_t byte_size, runnel_value** value);
/* The same, with a copy of the data. */
RUNNEL_API runnel_status runnel_tensor_copy(runnel_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                            size_t byte_size, runnel_value** value);
/* A copy of `count` strings. Without `sizes`, each ends at its first zero byte. */
RUNNEL_API runnel_status runnel_tensor_of_strings(const int64_t* shape, size_t rank, const char* const* strings,
                                                  const size_t* sizes, size_t count, runnel_value** value);
RUNNEL_API runnel_status runnel_sequence_create(const runnel_value* const* items, size_t count, runnel_value** value);
/* From two vectors of one length. */
RUNNEL_API runnel_status runnel_map_create(const runnel_value* keys, const runnel_value* values, runnel_value** value);
RUNNEL_API void runnel_value_free(runnel_value* value);

RUNNEL_API runnel_status runnel_value_kind(const runnel_value* value, runnel_kind* kind);
RUNNEL_API runnel_status runnel_value_tensor(const runnel_value* value, runnel_tensor* tensor);
/* One element of a tensor of strings, with a zero byte after it. `size` may be NULL. */
RUNNEL_API runnel_status runnel_value_string(const runnel_value* value, size_t index, const char** text, size_t* size);
RUNNEL_API runnel_status runnel_sequence_size(const runnel_value* sequence, size_t* size);
RUNNEL_API runnel_status runnel_sequence_item(const runnel_value* sequence, size_t index, const runnel_value** item);
RUNNEL_API runnel_status runnel_map_keys(const runnel_value* map, runnel_value** keys);
RUNNEL_API runnel_status runnel_map_values(const runnel_value* map, runnel_value** values);

/* Strings in TensorFlow's form: the length as a varint, then the bytes. Decoding points into `encoded`. */
RUNNEL_API size_t runnel_encoded_string_size(size_t size);
RUNNEL_API runnel_status runnel_encode_string(const char* text, size_t size, void* encoded, size_t capacity,
                                              size_t* written);
RUNNEL_API runnel_status runnel_decode_string(const void* encoded, size_t encoded_size, const char** text, size_t* size,
                                              size_t* consumed);

/* ---- Models ---- */

/* A compiled model. Any number of threads may run it at once. */
typedef struct runnel_model runnel_model;

/* All zeros, like a NULL pointer to it, asks for the defaults. */
typedef struct runnel_load_options {
  const char* device;         /* "cpu", "cuda", "cuda:1" or "reference". */
  bool fast;                  /* Allows cheaper products, on devices that have them. */
  int threads;                /* The most that one run uses, counting the caller. */
  const char* const* outputs; /* Values to give in place of the model's own outputs. */
  size_t output_count;
  size_t memory_limit;    /* Bytes for the weights and all live runs together. */
  const char* signature;  /* The entry point, of a model that has several. */
  bool trust_native_code; /* Allows a TVM artifact, whose library runs as part of this process. */
} runnel_load_options;

/* An input or output as the model declares it. The pointers are valid for as long as what it describes. */
typedef struct runnel_info {
  const char* name;
  runnel_kind kind;
  runnel_dtype dtype;
  int rank;                                /* -1 where even that is free. */
  int64_t shape[RUNNEL_MAX_RANK];          /* -1 for a free size. */
  const char* axis_names[RUNNEL_MAX_RANK]; /* Empty for a size without a name. */
  /* A code stands for scale * (code - zero_point). There are none, one, or one for each position along the axis. */
  size_t scale_count;
  const float* scales;
  const int64_t* zero_points;
  int quantized_axis;
} runnel_info;

/* The model does not depend on the file or the bytes afterwards. */
RUNNEL_API runnel_status runnel_load(const char* path, const runnel_load_options* options, runnel_model** model);
RUNNEL_API runnel_status runnel_load_memory(const void* bytes, size_t size, const runnel_load_options* options,
                                            runnel_model** model);
/* Its sessions and outputs may outlive it. */
RUNNEL_API void runnel_model_free(runnel_model* model);

RUNNEL_API runnel_status runnel_model_input_count(const runnel_model* model, size_t* count);
RUNNEL_API runnel_status runnel_model_input(const runnel_model* model, size_t index, runnel_info* info);
RUNNEL_API runnel_status runnel_model_output_count(const runnel_model* model, size_t* count);
RUNNEL_API runnel_status runnel_model_output(const runnel_model* model, size_t index, runnel_info* info);
RUNNEL_API runnel_status runnel_model_metadata_count(const runnel_model* model, size_t* count);
RUNNEL_API runnel_status runnel_model_metadata(const runnel_model* model, size_t index, const char** key,
                                               const char** text);
/* The names of all the entry points in the model's file. */
RUNNEL_API runnel_status runnel_model_signature_count(const runnel_model* model, size_t* count);
RUNNEL_API runnel_status runnel_model_signature(const runnel_model* model, size_t index, const char** name);
/* What the model keeps from run to run. One that has any runs only through a session. */
RUNNEL_API runnel_status runnel_model_variable_count(const runnel_model* model, size_t* count);
RUNNEL_API runnel_status runnel_model_variable(const runnel_model* model, size_t index, runnel_info* info);
/* Writes a .runnel file, which opens in milliseconds. */
RUNNEL_API runnel_status runnel_model_save(const runnel_model* model, const char* path);
/* Frees the buffers that earlier runs left for reuse. */
RUNNEL_API runnel_status runnel_model_release_memory(const runnel_model* model);

/* ---- Running ---- */

/* Stops the runs that were given it. Any thread may set it. */
typedef struct runnel_cancel_flag runnel_cancel_flag;

RUNNEL_API runnel_status runnel_cancel_flag_create(runnel_cancel_flag** flag);
RUNNEL_API runnel_status runnel_cancel_flag_set(runnel_cancel_flag* flag, bool is_set);
RUNNEL_API void runnel_cancel_flag_free(runnel_cancel_flag* flag);

/* A value for the input of that name or, if the name is NULL, for the input at the same position. */
typedef struct runnel_input {
  const char* name;
  const runnel_value* value;
} runnel_input;

/* All zeros, like a NULL pointer to it, asks for the defaults. */
typedef struct runnel_run_options {
  const char* const* outputs; /* Those to return, in this order. */
  size_t output_count;
  double timeout_seconds;
  const runnel_cancel_flag* cancel;
} runnel_run_options;

/* The results of one run, which own their values and names. */
typedef struct runnel_outputs runnel_outputs;

RUNNEL_API runnel_status runnel_model_run(const runnel_model* model, const runnel_input* inputs, size_t input_count,
                                          const runnel_run_options* options, runnel_outputs** outputs);

RUNNEL_API runnel_status runnel_outputs_count(const runnel_outputs* outputs, size_t* count);
RUNNEL_API runnel_status runnel_outputs_name(const runnel_outputs* outputs, size_t index, const char** name);
RUNNEL_API runnel_status runnel_outputs_at(const runnel_outputs* outputs, size_t index, const runnel_value** value);
RUNNEL_API runnel_status runnel_outputs_find(const runnel_outputs* outputs, const char* name,
                                             const runnel_value** value);
RUNNEL_API void runnel_outputs_free(runnel_outputs* outputs);

/* Buffers, bindings and state for a series of runs. Use from two threads at once is an error. */
typedef struct runnel_session runnel_session;

RUNNEL_API runnel_status runnel_session_create(const runnel_model* model, runnel_session** session);
RUNNEL_API void runnel_session_free(runnel_session* session);

/* Reads the value at each run that does not feed this input. The handle may be freed, but not memory that it views. */
RUNNEL_API runnel_status runnel_session_bind_input(runnel_session* session, const char* name,
                                                   const runnel_value* value);
/* Writes that output into the tensor's memory: writable, of the output's type, large enough, apart from the inputs. */
RUNNEL_API runnel_status runnel_session_bind_output(runnel_session* session, const char* name, runnel_value* buffer);
/* Makes `output` of each run the `input` of the next. If `initial` is NULL, an input of fixed shape starts at zero. */
RUNNEL_API runnel_status runnel_session_carry(runnel_session* session, const char* output, const char* input,
                                              const runnel_value* initial);
/* A copy of the variable, or of the carried value, with that input or output name. */
RUNNEL_API runnel_status runnel_session_state(const runnel_session* session, const char* name, runnel_value** value);
/* Restores the initial state. Bindings stay. */
RUNNEL_API runnel_status runnel_session_reset(runnel_session* session);
/* `outputs` may be NULL, where the bound buffers are all that is wanted. */
RUNNEL_API runnel_status runnel_session_run(runnel_session* session, const runnel_input* inputs, size_t input_count,
                                            const runnel_run_options* options, runnel_outputs** outputs);

/* ---- Building a model ---- */

/* Checks each operation as it is added. A call that fails changes nothing. */
typedef struct runnel_builder runnel_builder;

/* A value of a builder's graph. 0 leaves an optional input out. */
typedef size_t runnel_wire;

enum {
  RUNNEL_ATTRIBUTE_INT = 1,
  RUNNEL_ATTRIBUTE_FLOAT,
  RUNNEL_ATTRIBUTE_STRING,
  RUNNEL_ATTRIBUTE_TENSOR,
  RUNNEL_ATTRIBUTE_GRAPH,
  RUNNEL_ATTRIBUTE_INTS,
  RUNNEL_ATTRIBUTE_FLOATS,
  RUNNEL_ATTRIBUTE_STRINGS
};

/* As in {.name = "axis", .kind = RUNNEL_ATTRIBUTE_INT, .integer = 1}. The members follow the order of the kinds. */
typedef struct runnel_attribute {
  const char* name;
  int kind;
  int64_t integer;
  double real;
  const char* text;
  const runnel_value* tensor;
  const runnel_builder* graph;
  const int64_t* integers;
  const double* reals;
  const char* const* texts;
  size_t count; /* Of a list. */
} runnel_attribute;

RUNNEL_API runnel_status runnel_builder_create(runnel_builder** builder);
/* A builder for a branch or a loop's body, which may use the wires of `builder`. */
RUNNEL_API runnel_status runnel_builder_subgraph(const runnel_builder* builder, runnel_builder** subgraph);
RUNNEL_API void runnel_builder_free(runnel_builder* builder);

/* A size of -1 is free, and is named by its entry in `axis_names`. That, or any entry, may be NULL. */
RUNNEL_API runnel_status runnel_builder_input(runnel_builder* builder, const char* name, runnel_dtype dtype,
                                              const int64_t* shape, const char* const* axis_names, size_t rank,
                                              runnel_wire* wire);
/* A copy of a tensor, as a weight. `name` may be NULL. */
RUNNEL_API runnel_status runnel_builder_constant(runnel_builder* builder, const char* name, const runnel_value* value,
                                                 runnel_wire* wire);
/* Any operator that Runnel knows, such as "Pad" or "com.microsoft.Gelu". Gives its first `output_count` outputs. */
RUNNEL_API runnel_status runnel_builder_add(runnel_builder* builder, const char* op, const runnel_wire* inputs,
                                            size_t input_count, const runnel_attribute* attributes,
                                            size_t attribute_count, runnel_wire* outputs, size_t output_count);
/* Adds a loaded model's graph. The wires are as many as its inputs and outputs, and in their order. */
RUNNEL_API runnel_status runnel_builder_call(runnel_builder* builder, const runnel_model* model,
                                             const runnel_wire* inputs, size_t input_count, runnel_wire* outputs,
                                             size_t output_count);
/* What has been inferred of a wire. */
RUNNEL_API runnel_status runnel_builder_info(runnel_builder* builder, runnel_wire wire, runnel_info* info);
RUNNEL_API runnel_status runnel_builder_output(runnel_builder* builder, const char* name, runnel_wire wire);
/* The builder stays usable, and the model does not depend on it. */
RUNNEL_API runnel_status runnel_builder_build(const runnel_builder* builder, const runnel_load_options* options,
                                              runnel_model** model);
/* Writes an ONNX file. */
RUNNEL_API runnel_status runnel_builder_save(const runnel_builder* builder, const char* path);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

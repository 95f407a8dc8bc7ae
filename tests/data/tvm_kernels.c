/* A few functions written to the interface of those that TVM compiles.
 *
 * They reach the host through variables, as code from LLVM does, or with -DIMPORTS through undefined symbols, as code
 * from TVM's C back end does. -DLINKED=<storage id> compiles a weight in, and -DMODULE=<kind> lists a device module. */
#include <dlpack/dlpack.h>
#include <stdint.h>
#include <string.h>

typedef union {
  int64_t integer;
  void* handle;
  const char* text;
} Value;

typedef struct {
  void* sync;
  int32_t count;
} Group;

#ifdef IMPORTS
#define DECLARE(result, name, parameters) result name parameters
#define HOST(name) name
#else
#define DECLARE(result, name, parameters) result(*__##name) parameters
#define HOST(name) __##name
#endif

DECLARE(void, TVMAPISetLastError, (const char*));
DECLARE(void*, TVMBackendAllocWorkspace, (int, int, uint64_t, int, int));
DECLARE(int, TVMBackendFreeWorkspace, (int, int, void*));
DECLARE(int, TVMBackendParallelLaunch, (int (*)(int, Group*, void*), void*, int));
DECLARE(int, TVMBackendParallelBarrier, (int, Group*));
DECLARE(int, TVMBackendGetFuncFromEnv, (void*, const char*, void**));
DECLARE(int, TVMFuncCall, (void*, Value*, int*, int, Value*, int*));
void* __tvm_module_ctx;

#ifndef GAIN
#define GAIN 1
#endif

#define FUNCTION(name) \
  int name(Value* arguments, int* codes, int count, Value* result, int* result_code, void* resource)
#define TENSOR(index) ((DLTensor*)((Value*)arguments)[index].handle)
#define FLOATS(index) ((float*)TENSOR(index)->data)
#define CHECK(condition) \
  if (!(condition)) return HOST(TVMAPISetLastError)("check failed: " #condition), -1

static int64_t size_of(const DLTensor* tensor) {
  int64_t size = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) size *= tensor->shape[axis];
  return size;
}

static int add_task(int task, Group* group, void* arguments) {
  const int64_t size = size_of(TENSOR(2));
  float* sums = HOST(TVMBackendAllocWorkspace)(kDLCPU, 0, size * sizeof(float), kDLFloat, 32);
  CHECK(sums != NULL && (uintptr_t)sums % 128 == 0);
  for (int64_t i = task; i < size; i += group->count) sums[i] = FLOATS(0)[i] + FLOATS(1)[i];
  for (int64_t i = task; i < size; i += group->count) {
    CHECK(sums[i] == sums[i]);
    FLOATS(2)[i] = GAIN * sums[i];
  }
  return HOST(TVMBackendFreeWorkspace)(kDLCPU, 0, sums);
}

/* Takes its tensors as vectors, and fails on a NaN. */
FUNCTION(fused_add) {
  CHECK(count == 3);
  for (int i = 0; i < count; ++i) CHECK(codes[i] == 7 && TENSOR(i)->ndim == 1 && (uintptr_t)TENSOR(i)->data % 128 == 0);
  return HOST(TVMBackendParallelLaunch)(add_task, arguments, 0);
}

/* The position of the largest element, as int32. */
FUNCTION(fused_argmax) {
  Value call[] = {arguments[0], arguments[1], {.integer = 1}, {.integer = -1}, {.text = "indices"}, {.integer = 0}};
  int call_codes[] = {7, 7, 0, 0, 11, 0};
  void* top_k = NULL;
  if (HOST(TVMBackendGetFuncFromEnv)(__tvm_module_ctx, "tvm.contrib.sort.topk", &top_k) != 0) return -1;
  return HOST(TVMFuncCall)(top_k, call, call_codes, 6, result, result_code);
}

static int count_task(int task, Group* group, void* arguments) {
  if (task == 0) FLOATS(1)[0] = group->count;
  return 0;
}

FUNCTION(count_tasks) { return HOST(TVMBackendParallelLaunch)(count_task, arguments, 0); }

static int rotate_task(int task, Group* group, void* arguments) {
  FLOATS(1)[task] = FLOATS(0)[task];
  HOST(TVMBackendParallelBarrier)(task, group);
  const float next = FLOATS(1)[(task + 1) % group->count];
  HOST(TVMBackendParallelBarrier)(task, group);
  FLOATS(1)[task] = next;
  return 0;
}

/* With a task for each element, and right only if they all wait for one another. */
FUNCTION(rotate) { return HOST(TVMBackendParallelLaunch)(rotate_task, arguments, size_of(TENSOR(0))); }

#ifdef LINKED
static _Alignas(128) const float kLinked[] = {10, 20, 30, 40};

FUNCTION(_lookup_linked_param) {
  result->handle = (void*)kLinked;
  *result_code = arguments[0].integer == LINKED ? 3 : 4;
  return 0;
}
#endif

#ifdef MODULE
const struct {
  uint64_t size, count, key_size;
  char key[sizeof(MODULE)];
} __tvm_dev_mblob = {16 + sizeof(MODULE), 1, sizeof(MODULE) - 1, MODULE};
#endif

#ifdef MISSING
int cblas_sgemm(void);
FUNCTION(multiply) { return cblas_sgemm(); }
#endif

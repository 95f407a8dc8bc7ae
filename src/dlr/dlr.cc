// DLR's C interface. No exception crosses it.
#include <dlr.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/strided.h"
#include "dlr/open.h"
#include "dlr/pipeline.h"

namespace runnel::dlr {
namespace {

thread_local std::string last_error;
std::atomic<DLRMemalignFunctionPtr> custom_memalign = nullptr;
std::atomic<DLRFreeFunctionPtr> custom_free = nullptr;

/// DLR's Python package decodes errors as ASCII.
std::string escaped(std::string_view text) {
  std::string ascii;
  for (const unsigned char byte : text) {
    ascii += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  return ascii;
}

int status_of(FunctionRef<void()> body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    last_error = escaped(error.what());
    return -1;
  }
}

template <class T>
T* given(T* pointer, std::string_view what) {
  require(pointer != nullptr, "{} is null", what);
  return pointer;
}

int with_model(DLRModelHandle* handle, FunctionRef<void(Pipeline&)> body) {
  return status_of([&] { body(*static_cast<Pipeline*>(given(*given(handle, "the handle's address"), "the model"))); });
}

/// Stores what `get` gives for the model.
template <class T, class Get>
int query(DLRModelHandle* handle, T* result, const Get& get) {
  return with_model(handle,
                    [&](Pipeline& model) { *given(result, "the result's address") = static_cast<T>(get(model)); });
}

const Port& port_at(const std::vector<Port>& ports, int index, std::string_view kind) {
  require(index >= 0 && index < std::ssize(ports), "there is no {} {}; the model has {}", kind, index, ports.size());
  return ports[index];
}

const Port& input_at(Pipeline& model, int index) { return port_at(model.first().inputs(), index, "input"); }
const Port& output_at(Pipeline& model, int index) { return port_at(model.last().outputs(), index, "output"); }
const Tensor& result_at(Pipeline& model, int index) { return model.last().result(output_at(model, index)); }

/// An output of fixed shape has its memory before the first run, and clients may keep its address.
const Tensor& storage_at(Pipeline& model, int index) {
  const Port& output = output_at(model, index);
  return output.is_fixed() ? *output.value : model.last().result(output);
}

const std::vector<Port>& named_outputs(Pipeline& model) {
  require(model.last().names_outputs(), "the model has no metadata, so its outputs have no names");
  return model.last().outputs();
}

int output_named(Pipeline& model, const char* name) {
  const std::vector<Port>& outputs = named_outputs(model);
  const std::optional<int> index = index_named(outputs, given(name, "the name"));
  if (index) return *index;
  fail(ErrorCode::kInvalidArgument, "there is no output named \"{}\" among: {}", name,
       join(outputs, ", ", [](const Port& output) { return output.info.name; }));
}

void give_size_and_rank(const Port& port, int64_t* size, int* rank) {
  *given(size, "the size's address") = port.size();
  *given(rank, "the rank's address") = port.shape().rank();
}

void give_shape(const Port& port, int64_t* sizes) {
  const Shape shape = port.shape();
  if (!shape.empty()) std::ranges::copy(shape, given(sizes, "the shape's address"));
}

Tensor buffer_at(const void* data, DType dtype, const Shape& shape) {
  return Tensor::wrap(dtype, shape.count() == 0 ? data : given(data, "the data"), shape);
}

void copy_out(const Tensor& tensor, void* to) { copy_elements(tensor, buffer_at(to, tensor.dtype(), tensor.shape())); }

Tensor tensor_at(const void* tensor) {
  return tvm::from_dlpack(*given(static_cast<const DLTensor*>(tensor), "the DLTensor"));
}

/// As in DLR, a name that the model lacks is no error: compilers drop unused inputs.
int set_tensor(DLRModelHandle* handle, const char* name, void* tensor, void (Stage::*set)(Port&, const Tensor&) const) {
  return with_model(handle, [&](Pipeline& model) {
    if (Port* port = model.first().find(given(name, "the name"))) (model.first().*set)(*port, tensor_at(tensor));
  });
}

tvm::Allocator current_allocator() {
  const DLRMemalignFunctionPtr take = custom_memalign;
  const DLRFreeFunctionPtr give_back = custom_free;
  if (take == nullptr || give_back == nullptr) return tvm::allocate_aligned;
  return [take, give_back](size_t bytes) {
    void* memory = take(tvm::kAlignment, std::max<size_t>(bytes, 1));
    if (memory == nullptr) fail(ErrorCode::kOutOfMemory, "the custom allocator refused {} bytes", bytes);
    return std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), give_back);
  };
}

/// `open` adds the stages.
int create(DLRModelHandle* handle, const char* backend, FunctionRef<void(std::vector<Stage>&)> open) {
  return status_of([&] {
    given(handle, "the handle's address");
    std::vector<Stage> stages;
    open(stages);
    *handle = std::make_unique<Pipeline>(std::move(stages), backend).release();
  });
}

}  // namespace
}  // namespace runnel::dlr

// NOLINTBEGIN(readability-identifier-naming, google-build-using-namespace): the names are DLR's, and so are global.
using namespace runnel;
using namespace runnel::dlr;

int CreateDLRModel(DLRModelHandle* handle, const char* model_path, int dev_type, int dev_id) {
  return create(handle, "tvm", [&](std::vector<Stage>& stages) {
    stages.push_back(open_paths(given(model_path, "the path"), {dev_type, dev_id, current_allocator()}));
  });
}

int CreateDLRModelFromModelElem(DLRModelHandle* handle, const DLRModelElem* model_elems, size_t model_elems_size,
                                int dev_type, int dev_id) {
  return create(handle, "tvm", [&](std::vector<Stage>& stages) {
    const std::span elements(given(model_elems, "the list of elements"), model_elems_size);
    stages.push_back(open_elements(elements, {dev_type, dev_id, current_allocator()}));
  });
}

int CreateDLRPipeline(DLRModelHandle* handle, int num_models, const char** model_paths, int dev_type, int dev_id) {
  return create(handle, "pipeline", [&](std::vector<Stage>& stages) {
    for (int i = 0; i < num_models; ++i) {
      const char* path = given(given(model_paths, "the list of paths")[i], "a path");
      stages.push_back(open_paths(path, {dev_type, dev_id, current_allocator()}));
    }
  });
}

int DeleteDLRModel(DLRModelHandle* handle) {
  return status_of(
      [&] { delete static_cast<Pipeline*>(std::exchange(*given(handle, "the handle's address"), nullptr)); });
}

int RunDLRModel(DLRModelHandle* handle) {
  return with_model(handle, [](Pipeline& model) { model.run(); });
}

int GetDLRNumInputs(DLRModelHandle* handle, int* num_inputs) {
  return query(handle, num_inputs, [](Pipeline& model) { return model.first().inputs().size(); });
}

int GetDLRInputName(DLRModelHandle* handle, int index, const char** input_name) {
  return query(handle, input_name, [&](Pipeline& model) { return input_at(model, index).info.name.c_str(); });
}

int GetDLRInputType(DLRModelHandle* handle, int index, const char** input_type) {
  return query(handle, input_type, [&](Pipeline& model) { return input_at(model, index).type.c_str(); });
}

int GetDLRInputSizeDim(DLRModelHandle* handle, int index, int64_t* size, int* dim) {
  return with_model(handle, [&](Pipeline& model) { give_size_and_rank(input_at(model, index), size, dim); });
}

int GetDLRInputShape(DLRModelHandle* handle, int index, int64_t* shape) {
  return with_model(handle, [&](Pipeline& model) { give_shape(input_at(model, index), shape); });
}

int GetDLRNumWeights(DLRModelHandle* handle, int* num_weights) {
  return query(handle, num_weights, [](Pipeline& model) { return model.first().weights().size(); });
}

int GetDLRWeightName(DLRModelHandle* handle, int index, const char** weight_name) {
  return query(handle, weight_name,
               [&](Pipeline& model) { return port_at(model.first().weights(), index, "weight").info.name.c_str(); });
}

int SetDLRInput(DLRModelHandle* handle, const char* name, const int64_t* shape, const void* input, int dim) {
  return with_model(handle, [&](Pipeline& model) {
    Port& port = model.first().port(given(name, "the name"));
    require(dim >= 0, "a shape cannot have {} axes", dim);
    const Shape sizes = dim == 0 ? Shape() : Shape(std::span(given(shape, "the shape"), dim));
    model.first().copy_into(port, buffer_at(input, port.info.dtype, sizes));
  });
}

int SetDLRInputTensor(DLRModelHandle* handle, const char* name, void* tensor) {
  return set_tensor(handle, name, tensor, &Stage::copy_into);
}

int SetDLRInputTensorZeroCopy(DLRModelHandle* handle, const char* name, void* tensor) {
  return set_tensor(handle, name, tensor, &Stage::lend_to);
}

int GetDLRInput(DLRModelHandle* handle, const char* name, void* input) {
  return with_model(handle,
                    [&](Pipeline& model) { copy_out(model.first().port(given(name, "the name")).current(), input); });
}

int GetDLRNumOutputs(DLRModelHandle* handle, int* num_outputs) {
  return query(handle, num_outputs, [](Pipeline& model) { return model.last().outputs().size(); });
}

int GetDLROutputType(DLRModelHandle* handle, int index, const char** output_type) {
  return query(handle, output_type, [&](Pipeline& model) { return output_at(model, index).type.c_str(); });
}

int GetDLROutputSizeDim(DLRModelHandle* handle, int index, int64_t* size, int* dim) {
  return with_model(handle, [&](Pipeline& model) { give_size_and_rank(output_at(model, index), size, dim); });
}

int GetDLROutputShape(DLRModelHandle* handle, int index, int64_t* shape) {
  return with_model(handle, [&](Pipeline& model) { give_shape(output_at(model, index), shape); });
}

int GetDLROutput(DLRModelHandle* handle, int index, void* out) {
  return with_model(handle, [&](Pipeline& model) { copy_out(result_at(model, index), out); });
}

int GetDLROutputPtr(DLRModelHandle* handle, int index, const void** out) {
  return query(handle, out, [&](Pipeline& model) { return storage_at(model, index).data(); });
}

int GetDLROutputTensor(DLRModelHandle* handle, int index, void* tensor) {
  return with_model(handle, [&](Pipeline& model) {
    const Tensor& result = result_at(model, index);
    const Tensor to = tensor_at(tensor);
    require(to.dtype() == result.dtype() && to.shape() == result.shape(), "output {} is {}, but the DLTensor is {}",
            index, result, to);
    copy_elements(result, to);
  });
}

int GetDLROutputManagedTensorPtr(DLRModelHandle* handle, int index, const void** tensor) {
  return with_model(handle, [&](Pipeline& model) {
    const void*& result = *given(tensor, "the result's address");
    result = managed_dl_tensor_of(storage_at(model, index), tvm::to_dlpack);
  });
}

int GetDLRHasMetadata(DLRModelHandle* handle, bool* has_metadata) {
  return query(handle, has_metadata, [](Pipeline& model) { return model.last().names_outputs(); });
}

int GetDLROutputName(DLRModelHandle* handle, const int index, const char** name) {
  return query(handle, name,
               [&](Pipeline& model) { return port_at(named_outputs(model), index, "output").info.name.c_str(); });
}

int GetDLROutputIndex(DLRModelHandle* handle, const char* name, int* index) {
  return query(handle, index, [&](Pipeline& model) { return output_named(model, name); });
}

int GetDLROutputByName(DLRModelHandle* handle, const char* name, void* out) {
  return with_model(handle, [&](Pipeline& model) { copy_out(result_at(model, output_named(model, name)), out); });
}

int GetDLRBackend(DLRModelHandle* handle, const char** name) {
  return query(handle, name, [](Pipeline& model) { return model.backend(); });
}

int GetDLRDeviceType(const char* model_path) {
  int type = -1;
  status_of([&] { type = required_device_type(given(model_path, "the path")); });
  return type;
}

int GetDLRVersion(const char** out) {
  static const std::string kVersion = fmt::format("{}.{}.{}", DLR_MAJOR, DLR_MINOR, DLR_PATCH);
  return status_of([&] { *given(out, "the result's address") = kVersion.c_str(); });
}

const char* DLRGetRunnelVersion() {
  static const std::string kVersion = version();
  return kVersion.c_str();
}

const char* DLRGetLastError() { return last_error.c_str(); }

int SetDLRNumThreads(DLRModelHandle* handle, int threads) {
  return with_model(handle, [&](Pipeline& model) { model.set_threads(threads); });
}

int UseDLRCPUAffinity(DLRModelHandle* handle, int /*use*/) {
  return with_model(handle, [](Pipeline& /*model*/) {});
}

int SetDLRCustomAllocatorMalloc(DLRMallocFunctionPtr /*custom_malloc_fn*/) { return 0; }

int SetDLRCustomAllocatorFree(DLRFreeFunctionPtr custom_free_fn) {
  custom_free = custom_free_fn;
  return 0;
}

int SetDLRCustomAllocatorMemalign(DLRMemalignFunctionPtr custom_memalign_fn) {
  custom_memalign = custom_memalign_fn;
  return 0;
}

// NOLINTEND(readability-identifier-naming, google-build-using-namespace)

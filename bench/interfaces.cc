// The native half of interfaces.py, which loads it so that every interface is timed in one process.
#include <dlr.h>
#include <runnel/runnel.h>

#include <cstring>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <runnel/runnel.hpp>
#include <vector>

/// A model of one input, with what to feed it. interfaces.py has the same fields.
struct Request {
  const char* path;
  const char* input_name;
  int dtype;
  int rank;
  const int64_t* shape;
  const void* input;
  size_t input_bytes;
  void* output;  ///< Gets the first output.
  size_t output_bytes;
};

namespace {

/// Feeds the input, runs, and reads the outputs as a program would.
using Run = std::function<void()>;

void check_c(runnel_status status) {
  if (status != RUNNEL_OK) throw std::runtime_error(runnel_last_error());
}

void check_dlr(int status) {
  if (status != 0) throw std::runtime_error(DLRGetLastError());
}

Run open_cpp(const Request& r) {
  return [r, model = runnel::load(r.path, {.threads = 1})] {
    const runnel::Shape shape(std::span(r.shape, r.rank));
    const runnel::Tensor input = runnel::Tensor::wrap(static_cast<runnel::DType>(r.dtype), r.input, shape);
    const runnel::Outputs outputs = model.run({{r.input_name, input}});
    std::memcpy(r.output, outputs[0].tensor().data(), r.output_bytes);
  };
}

Run open_c(const Request& r) {
  runnel_load_options options{};
  options.threads = 1;
  runnel_model* loaded = nullptr;
  check_c(runnel_load(r.path, &options, &loaded));
  return [r, model = std::shared_ptr<runnel_model>(loaded, runnel_model_free)] {
    runnel_value* value = nullptr;
    runnel_outputs* outputs = nullptr;
    const runnel_value* first = nullptr;
    runnel_tensor tensor;
    check_c(runnel_tensor_view(r.dtype, r.shape, r.rank, r.input, r.input_bytes, &value));
    const runnel_input input{r.input_name, value};
    check_c(runnel_model_run(model.get(), &input, 1, nullptr, &outputs));
    check_c(runnel_outputs_at(outputs, 0, &first));
    check_c(runnel_value_tensor(first, &tensor));
    std::memcpy(r.output, tensor.data, r.output_bytes);
    runnel_outputs_free(outputs);
    runnel_value_free(value);
  };
}

/// The model must be alone in its folder.
Run open_dlr(const Request& r) {
  constexpr int kCpu = 1;
  DLRModelHandle created = nullptr;
  check_dlr(CreateDLRModel(&created, std::filesystem::path(r.path).parent_path().c_str(), kCpu, 0));
  check_dlr(SetDLRNumThreads(&created, 1));
  return [r, model = std::shared_ptr<void>(created, [](DLRModelHandle handle) { DeleteDLRModel(&handle); })] {
    DLRModelHandle handle = model.get();
    check_dlr(SetDLRInput(&handle, r.input_name, r.shape, r.input, r.rank));
    check_dlr(RunDLRModel(&handle));
    check_dlr(GetDLROutput(&handle, 0, r.output));
  };
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// `name` is "C++", "C" or "DLR". Gives null if the model cannot be loaded and run.
void* open_interface(const char* name, const Request* request) try {
  const std::string_view wanted = name;
  auto run = std::make_unique<Run>((wanted == "C++" ? open_cpp : (wanted == "C" ? open_c : open_dlr))(*request));
  (*run)();
  return run.release();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return nullptr;
}

void run_interface(void* opened, int runs) {
  for (int i = 0; i < runs; ++i) (*static_cast<Run*>(opened))();
}

void close_interface(void* opened) { delete static_cast<Run*>(opened); }
}
#pragma GCC visibility pop

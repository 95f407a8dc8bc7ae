#include "cuda/plugin/compiler.h"

#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <memory>
#include <mutex>

#include "cuda/plugin/library.h"

#define NVRTC(...) RUNNEL_CALL(nvrtc, __VA_ARGS__)

namespace runnel::cuda_plugin {
namespace {

const Library& nvrtc() {
  static const Library library("libnvrtc.so." + std::to_string(CUDA_VERSION / 1000), kInstallRemedy);
  return library;
}

void check(nvrtcResult result, const char* function) {
  if (result == NVRTC_SUCCESS) return;
  throw Failure(std::string(function) + ": " + RUNNEL_FUNCTION(nvrtc, nvrtcGetErrorString)(result));
}

/// NVRTC opens this library by name, and in NVIDIA's packages for CUDA 13.0 it does not look in its own folder.
void open_builtins() {
  int major = 0;
  int minor = 0;
  NVRTC(nvrtcVersion, &major, &minor);
  const std::string file = "libnvrtc-builtins.so." + std::to_string(major) + "." + std::to_string(minor);
  dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);  // If this fails, NVRTC may still find it, and else says so.
}

std::string log_of(nvrtcProgram program) {
  size_t size = 0;
  NVRTC(nvrtcGetProgramLogSize, program, &size);
  std::string log(size, '\0');
  NVRTC(nvrtcGetProgramLog, program, log.data());
  return log;
}

}  // namespace

void compiler_version(int* version) {
  int major = 0;
  int minor = 0;
  NVRTC(nvrtcVersion, &major, &minor);
  *version = 1000 * major + 10 * minor;
}

void compile(const RunnelCudaSource* source, const char** code, size_t* size) {
  static std::once_flag has_builtins;
  std::call_once(has_builtins, open_builtins);
  nvrtcProgram program = nullptr;
  NVRTC(nvrtcCreateProgram, &program, source->source, "kernel.cu", source->header_count, source->headers,
        source->header_names);
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owned(
      &program, RUNNEL_FUNCTION(nvrtc, nvrtcDestroyProgram));

  const std::string architecture = "--gpu-architecture=sm_" + std::to_string(source->capability);
  // NVRTC's own cache would start the driver, and the caller has one.
  const std::array options = {architecture.c_str(), "--std=c++17", "--device-as-default-execution-space", "--no-cache"};
  const nvrtcResult result = RUNNEL_FUNCTION(nvrtc, nvrtcCompileProgram)(program, options.size(), options.data());
  if (result != NVRTC_SUCCESS) throw Failure("NVRTC cannot compile a kernel: " + log_of(program));

  thread_local std::string machine_code;
  NVRTC(nvrtcGetCUBINSize, program, size);
  machine_code.resize(*size);
  NVRTC(nvrtcGetCUBIN, program, machine_code.data());
  *code = machine_code.data();
}

}  // namespace runnel::cuda_plugin

// NVRTC. The functions are those of `RunnelCudaApi`.
#pragma once

#include "cuda/plugin_api.h"

namespace runnel::cuda_plugin {

void compiler_version(int* version);
void compile(const RunnelCudaSource* source, const char** code, size_t* size);

}  // namespace runnel::cuda_plugin

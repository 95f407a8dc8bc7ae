// Turning kernels' source into machine code, which needs NVRTC and no GPU.
#pragma once

#include <filesystem>
#include <string>

namespace runnel::cuda {

/// Under RUNNEL_CACHE, or else in the user's cache folder. Empty if there is none.
std::filesystem::path kernel_cache_folder();

/// Takes the code from `cache` if it is there and whole, and otherwise leaves it there if it can. An empty path is no
/// cache.
std::string compile_kernel(const std::string& source, int capability, const std::filesystem::path& cache);

}  // namespace runnel::cuda

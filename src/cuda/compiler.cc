#include "cuda/compiler.h"

#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "cuda/plugin_loader.h"

namespace runnel::cuda {
namespace {

#include "cuda/kernel_headers.inc"  // Made by the build: `kHeaderNames` and `kHeaders`.

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// Of all that the code depends on.
std::string file_name(const std::string& source, int capability) {
  static const std::string kHeadersDigest = digest(join(kHeaders));
  int compiler = 0;
  check(plugin().compiler_version(&compiler));
  return digest(fmt::format("{} {} {} {} {}", int{kRunnelCudaVersion}, compiler, capability, kHeadersDigest, source));
}

// A file is the digest of the code, and then the code.

std::string read_cached(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string stated;
  std::getline(file, stated);
  std::ostringstream code;
  code << file.rdbuf();
  return stated == digest(code.view()) ? code.str() : std::string();
}

void write_cached(const std::filesystem::path& path, const std::string& code) {
  std::error_code ignored;  // Without the cache, the next process only starts slower.
  std::filesystem::create_directories(path.parent_path(), ignored);
  const std::filesystem::path partial = fmt::format("{}.{}", path.native(), gettid());
  std::ofstream(partial, std::ios::binary) << digest(code) << '\n' << code;
  std::filesystem::rename(partial, path, ignored);
}

}  // namespace

std::filesystem::path kernel_cache_folder() {
  constexpr std::array kPlaces = {std::pair("RUNNEL_CACHE", "kernels"), std::pair("XDG_CACHE_HOME", "runnel/kernels"),
                                  std::pair("HOME", ".cache/runnel/kernels")};
  for (const auto& [variable, folder] : kPlaces) {
    const char* root = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (root != nullptr && *root != '\0') return std::filesystem::path(root) / folder;
  }
  return {};
}

std::string compile_kernel(const std::string& source, int capability, const std::filesystem::path& cache) {
  const std::filesystem::path path = cache / file_name(source, capability);
  std::string code = cache.empty() ? std::string() : read_cached(path);
  if (!code.empty()) return code;

  const RunnelCudaSource request{source.c_str(), kHeaders.size(), kHeaderNames.data(), kHeaders.data(), capability};
  const char* compiled = nullptr;
  size_t size = 0;
  check(plugin().compile(&request, &compiled, &size));
  code.assign(compiled, size);
  if (!cache.empty()) write_cached(path, code);
  return code;
}

}  // namespace runnel::cuda

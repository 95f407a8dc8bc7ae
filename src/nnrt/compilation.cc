// Compilations, and their cache: a .runnel file that has its version in its name.
#include "nnrt/compilation.h"

#include <charconv>
#include <map>

#include "neural_network_runtime/neural_network_core.h"
#include "nnrt/devices.h"
#include "nnrt/model.h"
#include "nnrt/status.h"
#include "runnel/error.hpp"

using namespace runnel;        // NOLINT(google-build-using-namespace)
using namespace runnel::nnrt;  // NOLINT(google-build-using-namespace)

namespace {

constexpr std::string_view kCacheStem = "nncache-";

std::string cache_name(uint32_t version) { return fmt::format("{}{}.runnel", kCacheStem, version); }

std::map<uint32_t, std::filesystem::path> cached_versions(const std::filesystem::path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(folder, error);
  check(!error, OH_NN_INVALID_PATH, "cannot use the cache folder \"{}\": {}", folder.string(), error.message());
  std::map<uint32_t, std::filesystem::path> found;
  for (const std::filesystem::path& path : entries) {
    const std::string name = path.filename().string();
    if (!name.starts_with(kCacheStem)) continue;
    uint32_t version = 0;
    std::from_chars(name.data() + kCacheStem.size(), name.data() + name.size(), version);
    if (name == cache_name(version)) found[version] = path;
  }
  return found;
}

Model build_with_cache(const OH_NNCompilation& compilation) {
  const auto& [folder, version] = *compilation.cache;
  auto cached = cached_versions(folder);
  check(cached.upper_bound(version) == cached.end(), OH_NN_OPERATION_FORBIDDEN, "the cache is newer than version {}",
        version);
  try {
    if (cached.erase(version) != 0) return load(folder / cache_name(version));
  } catch (const Error& damage) {
    check(compilation.compile != nullptr, OH_NN_INVALID_FILE, "the cache is damaged: {}", damage.what());
  }
  check(compilation.compile != nullptr, OH_NN_INVALID_FILE, "there is no cache of version {}", version);

  Model model = compilation.compile();
  try {
    model.save(folder / cache_name(version));
  } catch (const Error& error) {
    throw Failure(OH_NN_SAVE_CACHE_EXCEPTION, error.what());
  }
  for (const auto& [older, path] : cached) std::filesystem::remove(path);
  return model;
}

OH_NN_ReturnCode configure(OH_NNCompilation* compilation, FunctionRef<void()> change) {
  return guarded([&] {
    check(!at(compilation).built, OH_NN_OPERATION_FORBIDDEN, "the compilation has been built, and cannot change");
    change();
  });
}

}  // namespace

OH_NNCompilation* OH_NNCompilation_Construct(const OH_NNModel* model) {
  return construct([&] {
    return OH_NNCompilation{[network = at(model).network] {
      check(network->is_finished, OH_NN_OPERATION_FORBIDDEN, "the model is not finished");
      return compile(*network);
    }};
  });
}

OH_NNCompilation* OH_NNCompilation_ConstructWithOfflineModelFile(const char* path) {
  return construct([&] { return OH_NNCompilation{[file = std::filesystem::path(&at(path))] { return load(file); }}; });
}

OH_NNCompilation* OH_NNCompilation_ConstructWithOfflineModelBuffer(const void* buffer, size_t size) {
  return construct([&] {
    check(size > 0, "the buffer is empty");
    return OH_NNCompilation{[bytes = items(static_cast<const std::byte*>(buffer), size)] { return load(bytes); }};
  });
}

OH_NNCompilation* OH_NNCompilation_ConstructForCache() {
  return construct([] { return OH_NNCompilation(); });
}

void OH_NNCompilation_Destroy(OH_NNCompilation** compilation) { destroy(compilation); }

OH_NN_ReturnCode OH_NNCompilation_SetDevice(OH_NNCompilation* compilation, size_t device) {
  return configure(compilation, [&] { check_device(device); });
}

OH_NN_ReturnCode OH_NNCompilation_SetCache(OH_NNCompilation* compilation, const char* folder, uint32_t version) {
  return configure(compilation, [&] { compilation->cache = {&at(folder), version}; });
}

OH_NN_ReturnCode OH_NNCompilation_SetPerformanceMode(OH_NNCompilation* compilation, OH_NN_PerformanceMode mode) {
  return configure(compilation, [&] { check_range(mode, OH_NN_PERFORMANCE_EXTREME, "performance mode"); });
}

OH_NN_ReturnCode OH_NNCompilation_SetPriority(OH_NNCompilation* compilation, OH_NN_Priority priority) {
  return configure(compilation, [&] { check_range(priority, OH_NN_PRIORITY_HIGH, "priority"); });
}

OH_NN_ReturnCode OH_NNCompilation_EnableFloat16(OH_NNCompilation* compilation, bool /*enable*/) {
  return configure(compilation, [] {});
}

OH_NN_ReturnCode OH_NNCompilation_AddExtensionConfig(OH_NNCompilation* compilation, const char* name, const void* value,
                                                     size_t size) {
  return configure(compilation,
                   [&] { check(name != nullptr && value != nullptr && size > 0, "the setting is empty"); });
}

OH_NN_ReturnCode OH_NNCompilation_Build(OH_NNCompilation* compilation) {
  return guarded([&] {
    check(!at(compilation).built, "the compilation has been built already");
    check(compilation->compile || compilation->cache, "the compilation has neither a model nor a cache");
    compilation->built = compilation->cache ? build_with_cache(*compilation) : compilation->compile();
    compilation->compile = nullptr;  // It may hold the last reference to the model's constants.
  });
}

#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "runnel/model.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
struct OH_NNCompilation {
  struct Cache {
    std::filesystem::path folder;
    uint32_t version;
  };

  /// Empty where the cache is the only source.
  std::function<runnel::Model()> compile{};
  std::optional<Cache> cache{};
  std::optional<runnel::Model> built{};
};

// From loaded models to .runnel files, and from the packed weights in those back to a compilation.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "api/compiled_file.h"
#include "graph/constant_cache.h"
#include "runnel/model.hpp"

namespace runnel {

/// `models` were loaded from one file, with different signatures. The result has the packed weights of each.
void save_together(std::span<const Model> models, const std::filesystem::path& path);

/// The bytes of a .runnel file with no packed weights.
std::string content_of(const Model& model);

/// Those of the packed weights that suit `model`, which has its source and its device, checked and ready for use.
ConstantCache::Entries usable_constants(std::span<const PackedWeights> packed, const LoadedModel& model);

}  // namespace runnel

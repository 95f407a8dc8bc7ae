// From loaded models to .runnel files.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "runnel/model.hpp"

namespace runnel {

/// `models` were loaded from one file, with different signatures. The result has the packed weights of each.
void save_together(std::span<const Model> models, const std::filesystem::path& path);

/// The bytes of a .runnel file with no packed weights.
std::string content_of(const Model& model);

}  // namespace runnel

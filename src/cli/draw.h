// runnel info --graph
#pragma once

#include <filesystem>

#include "runnel/model.hpp"

namespace runnel::cli {

/// Draws the model as the CPU compiles it, as SVG or for Graphviz, whichever the picture's name asks for.
void draw_compiled_graph(const std::filesystem::path& model, const LoadOptions& options,
                         const std::filesystem::path& picture);

}  // namespace runnel::cli

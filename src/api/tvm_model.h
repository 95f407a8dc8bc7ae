// TVM artifacts as models.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "runnel/model.hpp"
#include "tvm/artifact.h"
#include "tvm/host.h"

namespace runnel {

/// None unless `path` is a folder with an artifact in it.
std::optional<tvm::ArtifactFiles> find_artifact(const std::filesystem::path& path);

std::shared_ptr<LoadedModel> load_artifact(const tvm::ArtifactFiles& files, const LoadOptions& options,
                                           const tvm::Allocator& allocator = tvm::allocate_aligned);

/// Runs none of its code.
ModelSummary summarize_artifact(const tvm::ArtifactFiles& files);

}  // namespace runnel

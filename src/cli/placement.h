// runnel info --device cuda
#pragma once

#include <filesystem>
#include <vector>

#include "cuda/placement.h"
#include "runnel/model.hpp"

namespace runnel::cli {

struct PlacementReport {
  ModelSummary summary;
  std::vector<cuda::CpuStep> on_cpu{};  ///< Empty too for a model that cannot run.
};

/// Whether the options name a GPU, which need not exist. A name that is no device's is an error.
bool names_gpu(const LoadOptions& options);

PlacementReport place_on_gpu(const std::filesystem::path& model, const LoadOptions& options);

void print_text(const PlacementReport& report);

}  // namespace runnel::cli

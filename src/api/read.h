// From a file or bytes to a source model, whatever the format.
#pragma once

#include <filesystem>
#include <span>

#include "onnx/source.h"

namespace runnel {

onnx::SourceModel read_source(const std::filesystem::path& path);

/// The result points into `bytes`.
onnx::SourceModel read_source(std::span<const std::byte> bytes);

}  // namespace runnel

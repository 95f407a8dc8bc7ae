// From a source model to ONNX's bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "onnx/source.h"

namespace runnel::onnx {

/// A ModelProto for any ONNX tool, with the nodes that the outputs need in an order in which they can run. The IR
/// version is raised to suit the opset. A model of over 2 GB is an error: protobuf cannot read it. Variables
/// become plain inputs and outputs, and aliases and scales are left out.
std::string write_model(const SourceModel& model);

/// The same as a file, which appears whole or not at all. Past 2 GB, the weights go beside it in "<name>.data".
void write_model(const SourceModel& model, const std::filesystem::path& path);

/// Where a tensor's bytes lie outside the ModelProto.
struct ExternalPlace {
  std::string location;
  uint64_t offset;
};

/// Stores a tensor of numbers elsewhere, or declines to.
using PlaceTensor = FunctionRef<std::optional<ExternalPlace>(const StoredTensor&)>;

/// A ModelProto from which `read_model` gives `model` back exactly, with fields of Runnel's own for what ONNX lacks.
std::string write_exact_model(const SourceModel& model, PlaceTensor place);

}  // namespace runnel::onnx

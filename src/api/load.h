#pragma once

#include <functional>

#include "api/read.h"
#include "runnel/model.hpp"

namespace runnel {

/// Lowers and compiles a source model, wherever it came from. The model keeps `source`, so its tensors must own their
/// elements, or lie in bytes that have an owner.
Model compile_model(onnx::SourceModel source, const LoadOptions& options);

class Device;

/// Gives the device to compile on in place of the one that the options name, for those who look inside a model.
using DeviceSwap =
    std::function<std::shared_ptr<const Device>(const std::shared_ptr<const Device>& named, int threads)>;

/// Bytes that have an owner are kept alive where they are large. Others are copied.
Model load(const ModelFile& file, const LoadOptions& options, const DeviceSwap& swap = {});

/// The same, for a caller that may still change the model.
std::shared_ptr<LoadedModel> load_file(const ModelFile& file, const LoadOptions& options, const DeviceSwap& swap = {});

/// A model with all that its options decide, and nothing to run yet.
std::shared_ptr<LoadedModel> start_model(const LoadOptions& options);

/// What a model was compiled from, with the outputs that its options chose. Large weights still lie in their file:
/// reading them is an error if that has been rewritten since. A TVM artifact has no source, which is an error too.
const onnx::SourceModel& source_of(const Model& model);

}  // namespace runnel

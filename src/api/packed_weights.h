// A model's packed weights, on their way into a .runnel file and back into a compilation.
#pragma once

#include <span>
#include <vector>

#include "api/compiled_file.h"
#include "runnel/model.hpp"

namespace runnel {

/// None if the model's device has none to save.
std::vector<PackedWeights> packed_weights_of(const LoadedModel& model);

/// Gives `model`, which has its source and its device, a cache of those of the `saved` weights that suit it, and calls
/// `compile` with that cache in force. Meanwhile other threads check the weights for damage.
void compile_with_weights(std::span<const PackedWeights> saved, LoadedModel& model, FunctionRef<void()> compile);

}  // namespace runnel

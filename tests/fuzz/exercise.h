#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "runnel/model.hpp"

namespace runnel::test {

/// Lets `attempt` refuse its input. Any other exception, and any error that Runnel blames on itself, ends the process.
void allow_refusal(FunctionRef<void()> attempt);

/// Runs a model a few times, on sizes and elements that follow from `seed`. Some indices and shapes will be wrong.
void exercise(const Model& model, uint64_t seed);

}  // namespace runnel::test

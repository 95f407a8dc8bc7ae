// From the arguments of a command to a model's inputs.
#pragma once

#include <string>
#include <vector>

#include "cli/picture_input.h"
#include "runnel/model.hpp"

namespace runnel::cli {

struct InputOptions {
  std::vector<std::string> sources;  ///< Each is [NAME=]FILE or [NAME=]NUMBER.
  std::vector<std::string> shapes;   ///< Each is [NAME=]1x3x224x224.
  PictureOptions picture;
};

/// A model, and what to feed it.
struct ModelOptions {
  std::string path;
  LoadOptions load;
  InputOptions inputs;
};

struct PreparedInput {
  std::string name;
  Value value;
  /// Where it came from, and what was done to it.
  std::string origin;
};

enum class IfMissing : uint8_t { kLeaveOut, kMakeUp };

/// In the model's order. Sources without a name go to the inputs that no other names.
std::vector<PreparedInput> prepare_inputs(const Model& model, const InputOptions& options, IfMissing if_missing);

/// The result borrows the names.
std::vector<Input> as_feed(const std::vector<PreparedInput>& inputs);

void print_inputs(const std::vector<PreparedInput>& inputs);

}  // namespace runnel::cli

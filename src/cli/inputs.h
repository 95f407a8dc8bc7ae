// From the arguments of a command to a model's inputs.
#pragma once

#include <string>
#include <vector>

#include "cli/picture_input.h"
#include "runnel/model.hpp"

namespace runnel::cli {

struct InputOptions {
  std::vector<std::string> sources;  ///< Each is [NAME=]FILE, or a number or string in place of the file.
  std::vector<std::string> shapes;   ///< Each is [NAME=]1x3x224x224, or AXIS=SIZE.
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
  /// Whether a size that the model leaves free came from neither an array nor --shape.
  bool has_chosen_size = false;
};

enum class IfMissing : uint8_t { kLeaveOut, kMakeUp };

/// In the model's order. Sources without a name go to the inputs that no other names.
std::vector<PreparedInput> prepare_inputs(const Model& model, const InputOptions& options, IfMissing if_missing);

/// As `Session::run`, but an error also points out sizes that the user did not choose, which are a likely cause.
Outputs run_once(Session& session, const std::vector<PreparedInput>& inputs);
/// On a new session, since a model may have state.
Outputs run_once(const Model& model, const std::vector<PreparedInput>& inputs);

/// The result borrows the names.
std::vector<Input> as_feed(const std::vector<PreparedInput>& inputs);

void print_inputs(const std::vector<PreparedInput>& inputs);

}  // namespace runnel::cli

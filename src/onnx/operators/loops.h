// Builds the core's Loop, for ONNX's own loops and for operators that are defined by one.
#pragma once

#include "onnx/call.h"

namespace runnel::onnx {

struct LoopInputs {
  /// The most rounds to run, or a null wire.
  Wire count{};
  /// Whether to start. Without it, the body's condition is ignored.
  Wire condition{};
  Wires states{};
  /// Other values that the body reads.
  Wires invariants{};
};

/// What the body sees.
struct Round {
  /// The node, within the body's graph.
  const Call& call;
  Wire index;
  Wire condition;
  Wires states;
  Wires invariants;
};

/// `body` gives whether to go on, the new states, and tensors to stack; it is called again if a round changes a
/// state's type. The results are the last states, then the stacks.
Wires add_loop(const Call& call, const LoopInputs& inputs, FunctionRef<Wires(const Round&)> body);

}  // namespace runnel::onnx

#pragma once

#include "graph/graph.h"
#include "support/random.h"

namespace runnel::test {

inline constexpr int64_t kLargestFreeSize = 7;
inline constexpr int64_t kLargestKnob = 3;

/// Adds about `steps` random formulas on `values`, which are floats of one type, and returns those with all the new
/// values after them. `knob` is an int64 scalar from 0 up: branches, loops and data-dependent sizes follow from it.
Wires grow_graph(Random& random, Wires values, Wire knob, int steps);

/// A window that fits any image, and gives nothing for an empty one.
Window fitting_window(Random& random, int axes);

/// Whether a random graph may go on from `x` and still be quick to run.
bool is_small_enough(Wire x);

}  // namespace runnel::test

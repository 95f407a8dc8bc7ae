#pragma once

#include "graph/graph.h"
#include "support/random.h"

namespace runnel::test {

/// Quantizes `inputs`, which are float32 inputs of a graph, and adds about `steps` quantized layers. Returns the result
/// of each Dequantize, the last layer's last.
///
/// Every scale is a power of two and every formula is exact in float32. So even a value that lies midway between two
/// codes has one right code, and a device must give the very codes that the reference does.
Wires grow_codes(Random& random, const Wires& inputs, int steps);

}  // namespace runnel::test

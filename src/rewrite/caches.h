// Rules about a decoder's cache of keys and values.
#pragma once

#include "graph/rewrite.h"

namespace runnel {

/// Whether a node concatenates something to an input of the graph, along an axis of free size. That can be done in
/// place only as long as no rule transposes or converts the input.
bool extends_cache(const Node& node);

/// For a device with no kernels for `Splice` or for attention's offsets: writes both as formulas.
Rules cache_expanding_rules();

}  // namespace runnel

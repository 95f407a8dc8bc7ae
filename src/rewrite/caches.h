// Rules about a decoder's cache of keys and values.
#pragma once

#include "graph/rewrite.h"

namespace runnel {

/// Whether a node concatenates something to an input of the graph, along an axis of free size. That can be done in
/// place only as long as no rule transposes or converts the input.
bool extends_cache(const Node& node);

/// The same attention, on the float16 tensors behind keys and values that are widened from those.
Wire attend_to_narrow_cache(const Node& node);

/// For a device whose attention takes no offsets.
Rule attention_offsets_as_mask();

}  // namespace runnel

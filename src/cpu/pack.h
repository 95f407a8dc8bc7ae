// Packing as nodes, so that it is part of the weights' recipe.
#pragma once

#include "cpu/chain.h"

namespace runnel::cpu {

/// Packs the float32 weights of a product, group after group, in the form that `stage` asks for. `matrix` is
/// [depth, columns], or with `filter_axis` 0 the other way round.
Wire pack_floats(const Target& target, const Stage& stage, Wire matrix, int filter_axis);

/// The same for int8 or uint8 weights whose depth lies in runs, with an int32 zero point for each column.
Wire pack_codes(const Target& target, const Stage& stage, Wire matrix, int filter_axis, int64_t run_length,
                Wire zero_points);

/// `matrix` is [channels, depth]: of float32, or for a way that takes codes, of centred int32.
Wire pack_winograd(const WinogradFilters& filters, Wire matrix);

/// Packs float32 weights as narrow as they are stored, and sets the stage's form. Null where they are not, or where
/// nothing would be gained.
Wire pack_narrow(const Target& target, Stage& stage, Wire matrix, int filter_axis);

}  // namespace runnel::cpu

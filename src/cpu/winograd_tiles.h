// How Winograd's method cuts a convolution into tiles. Inputs and filters are both transformed so that a few ordinary
// products, one for each "point", give all the outputs of a tile with fewer multiplies.
#pragma once

#include <memory>
#include <vector>

#include "cpu/layer.h"

namespace runnel::cpu {

/// Where the transformed values of some tiles lie: `by_point` finds the first tile's.
struct TransformedTiles {
  Range tiles;
  Rows by_point;
  int64_t tile_stride;

  float* of(int64_t tile) const { return by_point.data + (tile - tiles.begin) * tile_stride; }
};

class WinogradTiles {
 public:
  virtual ~WinogradTiles() = default;

  virtual std::string name() const = 0;
  virtual int64_t count() const = 0;
  /// Tiles are transformed back in multiples of this.
  virtual int64_t grain() const = 0;

  /// Padding is read from `zeros`. Each tile has room for its last channels as a whole vector.
  virtual void transform_inputs(const LayerData& data, float* zeros, const TransformedTiles& to) const = 0;
  /// Finishes some channels, with all their tile steps.
  virtual void transform_outputs(const TransformedTiles& from, Range channels, const LayerData& data) const = 0;
};

/// Null if the filters' way does not apply to the convolution.
std::unique_ptr<const WinogradTiles> winograd_tiles(const WinogradFilters& filters, const Geometry& geometry);

}  // namespace runnel::cpu

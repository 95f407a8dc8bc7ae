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
  struct Sizes {
    int64_t points;
    /// Of each point's product.
    int64_t depth;
    int64_t tiles;
    /// Tiles are transformed back in multiples of this.
    int64_t grain = 1;
  };

  virtual ~WinogradTiles() = default;

  virtual std::string name() const = 0;
  virtual Sizes sizes() const = 0;

  /// From [taps, input channels, channels] to a [depth, channels] matrix for each point. Each matrix has a vector to
  /// spare.
  virtual void transform_filters(float* filters, Rows by_point) const = 0;
  /// Padding is read from `zeros`. Each tile has room for its last channels as a whole vector.
  virtual void transform_inputs(const Image& input, float* zeros, const TransformedTiles& to) const = 0;
  /// Finishes some channels, with all their tile steps.
  virtual void transform_outputs(const TransformedTiles& from, Range channels, const LayerData& data) const = 0;
};

/// All the ways that apply to a convolution of one group, in the order of `WinogradWeights`; null for the others.
std::array<std::unique_ptr<const WinogradTiles>, std::tuple_size_v<WinogradWeights>> winograd_tiles(
    const Kernels& kernels, const Geometry& geometry);

}  // namespace runnel::cpu

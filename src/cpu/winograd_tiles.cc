#include "cpu/winograd_tiles.h"

#include <algorithm>

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

WinogradTile input_tile(const TransformedTiles& to, int64_t channels) {
  return {{}, nullptr, to.by_point.stride, channels, nullptr, {}, {}};
}

/// Aims a tile's outputs, and finishes them.
class OutputTile {
 public:
  OutputTile(const TransformedTiles& from, Range channels, const LayerData& data)
      : steps_(data.steps.from(0, channels.begin)),
        output_(data.output.pixels.as<float>().from(0, channels.begin)),
        tile_{{}, nullptr, from.by_point.stride, channels.size(), steps_.bias, {}, steps_.bounds} {}

  void aim(int64_t place, int64_t pixel, bool is_inside) {
    tile_.pixels[place] = is_inside ? output_.row(pixel) : nullptr;
    tile_.addends[place] = is_inside ? steps_.addend.as<float>().from(pixel).data : nullptr;
  }

  void transform(const WinogradKernels& scheme, float* transformed) {
    tile_.transformed = transformed;
    scheme.transform_output(tile_);
  }

  void run_program(const Kernels& kernels, Range pixels) const {
    if (steps_.program == nullptr) return;
    steps_.from(pixels.begin, 0).run_program(kernels, output_.from(pixels.begin), 0, {pixels.size(), tile_.channels});
  }

 private:
  TileSteps steps_;
  Rows output_;
  WinogradTile tile_;
};

/// For 3 x 3 at stride 1: n x n inputs give (n - 2) x (n - 2) outputs, with up to four times fewer multiplies.
class SquareTiles final : public WinogradTiles {
 public:
  SquareTiles(const Kernels& kernels, const WinogradKernels& scheme, const Geometry& geometry)
      : kernels_(kernels),
        scheme_(scheme),
        geometry_(geometry),
        size_(scheme.outputs + 2),
        down_(ceil_div(geometry.output[kRows], scheme.outputs)),
        across_(ceil_div(geometry.output[kColumns], scheme.outputs)) {}

  static bool suits(const Geometry& geometry) {
    const auto is_plain_three = [](const WindowAxis& axis) {
      return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return geometry.input[kPlanes] == 1 && geometry.window[kPlanes].is_pointwise() &&
           is_plain_three(geometry.window[kRows]) && is_plain_three(geometry.window[kColumns]);
  }

  std::string name() const override { return fmt::format("{0}x{0}", scheme_.outputs); }
  Sizes sizes() const override { return {size_ * size_, geometry_.input_channels, geometry_.batch * down_ * across_}; }

  void transform_filters(float* filters, Rows by_point) const override {
    const int64_t tap_size = geometry_.input_channels * geometry_.channels;
    WinogradTile tile{{}, by_point.data, by_point.stride, tap_size, nullptr, {}, {}};
    for (int tap = 0; tap < 9; ++tap) tile.pixels[tap] = filters + tap * tap_size;
    scheme_.transform_filters(tile);
  }

  void transform_inputs(const Image& input, float* zeros, const TransformedTiles& to) const override {
    const int64_t height = geometry_.input[kRows];
    const Rows pixels = input.pixels.as<float>();
    WinogradTile tile = input_tile(to, geometry_.input_channels);
    for (int64_t index = to.tiles.begin; index < to.tiles.end; ++index) {
      const Corner corner = corner_of(index);
      for (int64_t i = 0; i < size_; ++i) {
        const int64_t y = geometry_.window[kRows].position(corner.row, i);
        for (int64_t j = 0; j < size_; ++j) {
          const int64_t x = geometry_.window[kColumns].position(corner.column, j);
          const bool is_inside = y >= 0 && y < height && x >= 0 && x < input.width;
          tile.pixels[i * size_ + j] = is_inside ? pixels.row((corner.item * height + y) * input.width + x) : zeros;
        }
      }
      tile.transformed = to.of(index);
      scheme_.transform_input(tile);
    }
  }

  void transform_outputs(const TransformedTiles& from, Range channels, const LayerData& data) const override {
    const int64_t height = geometry_.output[kRows];
    const int64_t width = geometry_.output[kColumns];
    const int64_t side = scheme_.outputs;
    OutputTile tile(from, channels, data);
    for (int64_t index = from.tiles.begin; index < from.tiles.end; ++index) {
      const Corner corner = corner_of(index);
      const int64_t first = (corner.item * height + corner.row) * width + corner.column;
      const Extent inside{std::min(side, height - corner.row), std::min(side, width - corner.column)};
      for (int64_t i = 0; i < side; ++i) {
        for (int64_t j = 0; j < side; ++j) {
          tile.aim(i * side + j, first + i * width + j, i < inside.rows && j < inside.columns);
        }
      }
      tile.transform(scheme_, from.of(index));
      for (int64_t i = 0; i < inside.rows; ++i) {
        tile.run_program(kernels_, {first + i * width, first + i * width + inside.columns});
      }
    }
  }

 private:
  struct Corner {
    int64_t item;
    int64_t row;
    int64_t column;
  };

  /// A tile's first output pixel.
  Corner corner_of(int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * scheme_.outputs, tile % across_ * scheme_.outputs};
  }

  const Kernels& kernels_;
  const WinogradKernels& scheme_;
  Geometry geometry_;
  int64_t size_;
  int64_t down_;
  int64_t across_;
};

/// Along the rows alone, for any window that moves along them at stride 1: up to half as many multiplies. Each row of
/// the window is cut into triples of taps, and those lie side by side in the depth.
///
/// A tile's outputs are as far apart as the taps, so it takes as many tiles as the dilation to cover a stretch of
/// pixels.
class LineTiles final : public WinogradTiles {
 public:
  LineTiles(const Kernels& kernels, const WinogradKernels& scheme, const Geometry& geometry)
      : kernels_(kernels),
        scheme_(scheme),
        geometry_(geometry),
        along_(geometry.window[kColumns]),
        triples_(ceil_div(along_.size, 3)),
        stretch_(scheme.outputs * along_.dilation),
        stretches_(ceil_div(geometry.output[kColumns], stretch_)) {}

  static bool suits(const Geometry& geometry) {
    constexpr int64_t kMostDilation = 32;
    const WindowAxis& along = geometry.window[kColumns];
    return along.size >= 3 && along.stride == 1 && along.dilation <= kMostDilation;
  }

  std::string name() const override { return fmt::format("1x{}", scheme_.outputs); }

  Sizes sizes() const override {
    return {scheme_.outputs + 2, geometry_.window_rows() * triples_ * geometry_.input_channels,
            geometry_.output_rows() * stretches_ * along_.dilation, along_.dilation};
  }

  void transform_filters(float* filters, Rows by_point) const override {
    const int64_t tap_size = geometry_.input_channels * geometry_.channels;
    std::vector<float> zeros(tap_size);
    WinogradTile tile{{}, nullptr, by_point.stride, tap_size, nullptr, {}, {}};
    for (int64_t piece = 0; piece < geometry_.window_rows() * triples_; ++piece) {
      for (int64_t i = 0; i < 3; ++i) {
        const int64_t tap = piece % triples_ * 3 + i;
        tile.pixels[i] = tap < along_.size ? filters + (piece / triples_ * along_.size + tap) * tap_size : zeros.data();
      }
      tile.transformed = by_point.data + piece * tap_size;
      scheme_.transform_filters(tile);
    }
  }

  void transform_inputs(const Image& input, float* zeros, const TransformedTiles& to) const override {
    const int64_t channels = geometry_.input_channels;
    const int64_t size = scheme_.outputs + 2;
    WinogradTile tile = input_tile(to, channels);
    for_each_stretch(to.tiles, [&](int64_t row, int64_t column, int64_t first_tile) {
      geometry_.for_each_window_row(row, [&](int64_t window_row, int64_t input_row) {
        const Rows pixels = input.pixels.as<float>().from(std::max<int64_t>(input_row, 0) * input.width);
        const auto width = static_cast<uint64_t>(input_row >= 0 ? input.width : 0);
        for (int64_t phase = 0; phase < along_.dilation; ++phase) {
          for (int64_t triple = 0; triple < triples_; ++triple) {
            int64_t x = along_.position(column + phase, 3 * triple);
            for (int64_t i = 0; i < size; ++i, x += along_.dilation) {
              tile.pixels[i] = static_cast<uint64_t>(x) < width ? pixels.row(x) : zeros;
            }
            tile.transformed = to.of(first_tile + phase) + (window_row * triples_ + triple) * channels;
            scheme_.transform_input(tile);
          }
        }
      });
    });
  }

  void transform_outputs(const TransformedTiles& from, Range channels, const LayerData& data) const override {
    const int64_t width = geometry_.output[kColumns];
    OutputTile tile(from, channels, data);
    Range finished{-1, -1};
    for_each_stretch(from.tiles, [&](int64_t row, int64_t column, int64_t first_tile) {
      for (int64_t phase = 0; phase < along_.dilation; ++phase) {
        for (int64_t i = 0, x = column + phase; i < scheme_.outputs; ++i, x += along_.dilation) {
          tile.aim(i, row * width + x, x < width);
        }
        tile.transform(scheme_, from.of(first_tile + phase));
      }
      if (finished.begin < 0) finished.begin = row * width + column;
      finished.end = row * width + std::min(column + stretch_, width);
    });
    tile.run_program(kernels_, finished);
  }

 private:
  /// Calls `visit(output row, first column, first tile)`.
  template <class Visitor>
  void for_each_stretch(Range tiles, const Visitor& visit) const {
    int64_t row = tiles.begin / along_.dilation / stretches_;
    int64_t stretch = tiles.begin / along_.dilation % stretches_;
    for (int64_t tile = tiles.begin; tile < tiles.end; tile += along_.dilation) {
      visit(row, stretch * stretch_, tile);
      if (++stretch < stretches_) continue;
      stretch = 0;
      ++row;
    }
  }

  const Kernels& kernels_;
  const WinogradKernels& scheme_;
  Geometry geometry_;
  WindowAxis along_;
  int64_t triples_;
  int64_t stretch_;    // In pixels.
  int64_t stretches_;  // In each row.
};

template <class Tiles>
std::unique_ptr<const WinogradTiles> if_suited(const Kernels& kernels, size_t scheme, const Geometry& geometry) {
  return Tiles::suits(geometry) ? std::make_unique<Tiles>(kernels, kernels.winograd[scheme], geometry) : nullptr;
}

}  // namespace

std::array<std::unique_ptr<const WinogradTiles>, std::tuple_size_v<WinogradWeights>> winograd_tiles(
    const Kernels& kernels, const Geometry& geometry) {
  return {if_suited<SquareTiles>(kernels, 0, geometry), if_suited<SquareTiles>(kernels, 1, geometry),
          if_suited<LineTiles>(kernels, 2, geometry)};
}

}  // namespace runnel::cpu

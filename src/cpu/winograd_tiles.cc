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

/// For 3 x 3 at stride 1: m x n inputs give (m - 2) x (n - 2) outputs, with up to four times fewer multiplies.
class PlaneTiles : public WinogradTiles {
 public:
  PlaneTiles(const WinogradFilters& filters, const Geometry& geometry)
      : target_(*filters.target),
        filters_(filters),
        outputs_(filters.outputs()),
        geometry_(geometry),
        down_(ceil_div(geometry.output[kRows], outputs_.rows)),
        across_(ceil_div(geometry.output[kColumns], outputs_.columns)) {}

  static bool suits(const Geometry& geometry) {
    const auto is_plain_three = [](const WindowAxis& axis) {
      return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return geometry.input[kPlanes] == 1 && geometry.window[kPlanes].is_pointwise() &&
           is_plain_three(geometry.window[kRows]) && is_plain_three(geometry.window[kColumns]);
  }

  std::string name() const final { return fmt::format("{}x{}", outputs_.rows, outputs_.columns); }
  int64_t count() const final { return geometry_.batch * down_ * across_; }
  int64_t grain() const final { return 1; }

 protected:
  /// A tile's first output pixel.
  struct Corner {
    int64_t item;
    int64_t row;
    int64_t column;
  };

  Corner corner_of(int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * outputs_.rows, tile % across_ * outputs_.columns};
  }

  int64_t pixel_at(const Corner& corner) const {
    return (corner.item * geometry_.output[kRows] + corner.row) * geometry_.output[kColumns] + corner.column;
  }

  /// The outputs of that many tiles in a row that lie within the image.
  Extent inside(const Corner& corner, int64_t tiles) const {
    return {std::min(outputs_.rows, geometry_.output[kRows] - corner.row),
            std::min(tiles * outputs_.columns, geometry_.output[kColumns] - corner.column)};
  }

  /// Points `found` at the input pixels under a tile, row by row.
  template <class T>
  void find_inputs(const Corner& corner, RowsOf<T> pixels, T* padding, T** found) const {
    const int64_t height = geometry_.input[kRows];
    const int64_t width = geometry_.input[kColumns];
    const int64_t top = geometry_.window[kRows].position(corner.row, 0);
    const int64_t left = geometry_.window[kColumns].position(corner.column, 0);
    for (int64_t y = top; y < top + outputs_.rows + 2; ++y) {
      for (int64_t x = left; x < left + outputs_.columns + 2; ++x) {
        const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
        *found++ = is_inside ? pixels.row((corner.item * height + y) * width + x) : padding;
      }
    }
  }

  const Target& target_;
  WinogradFilters filters_;
  Extent outputs_;
  Geometry geometry_;
  int64_t down_;
  int64_t across_;
};

class FloatTiles final : public PlaneTiles {
 public:
  using PlaneTiles::PlaneTiles;

  void transform_inputs(const LayerData& data, float* zeros, const TransformedTiles& to) const override {
    WinogradTile tile = input_tile(to, geometry_.input_channels);
    for (int64_t index = to.tiles.begin; index < to.tiles.end; ++index) {
      find_inputs(corner_of(index), data.input.pixels.as<float>(), zeros, tile.pixels.data());
      tile.transformed = to.of(index);
      filters_.scheme().transform_input(tile);
    }
  }

  void transform_outputs(const TransformedTiles& from, Range channels, const LayerData& data) const override {
    const int64_t width = geometry_.output[kColumns];
    const int64_t side = outputs_.rows;
    OutputTile tile(from, channels, data);
    for (int64_t index = from.tiles.begin; index < from.tiles.end; ++index) {
      const Corner corner = corner_of(index);
      const int64_t first = pixel_at(corner);
      const auto [rows, columns] = inside(corner, 1);
      for (int64_t i = 0; i < side; ++i) {
        for (int64_t j = 0; j < side; ++j) tile.aim(i * side + j, first + i * width + j, i < rows && j < columns);
      }
      tile.transform(filters_.scheme(), from.of(index));
      for (int64_t i = 0; i < rows; ++i) {
        tile.run_program(target_.kernels, {first + i * width, first + i * width + columns});
      }
    }
  }
};

/// Gives the same sums as a plain product of codes does, and has the tile driver finish them in the same way.
class CodeTiles final : public PlaneTiles {
 public:
  using PlaneTiles::PlaneTiles;

  void transform_inputs(const LayerData& data, float* zeros, const TransformedTiles& to) const override {
    auto* padding = reinterpret_cast<uint8_t*>(zeros);
    std::array<const uint8_t*, size_t{WinogradTile::kLargest} * WinogradTile::kLargest> pixels{};
    for (int64_t index = to.tiles.begin; index < to.tiles.end; ++index) {
      const Corner corner = corner_of(index);
      const uint8_t zero_point = data.padding(corner.item * geometry_.output[kRows]);
      if (*padding != zero_point) std::fill_n(padding, geometry_.input_channels, zero_point);
      find_inputs<const uint8_t>(corner, data.input.pixels.as<uint8_t>(), padding, pixels.data());
      filters_.code_scheme().transform_input(pixels.data(), geometry_.input_channels, zero_point,
                                             {to.of(index), to.by_point.stride});
    }
  }

  void transform_outputs(const TransformedTiles& from, Range channels, const LayerData& data) const override {
    constexpr int64_t kPixels = 64;
    const int64_t width = kPixels / outputs_.rows;
    alignas(kCacheLine) std::array<int32_t, kPixels * WinogradFilters::kBandColumns> storage;
    const RowsOf<int32_t> sums{storage.data(), from.tile_stride};
    const Panels panels(target_, 1, channels.size(), Panels::Form::kSums);

    // Neighbours in a row of tiles are finished together.
    for (int64_t first = from.tiles.begin, tiles = 0; first < from.tiles.end; first += tiles) {
      tiles = std::min({width / outputs_.columns, from.tiles.end - first, across_ - first % across_});
      for (int64_t i = 0; i < tiles; ++i) {
        filters_.code_scheme().transform_output({from.of(first + i), from.by_point.stride}, channels.size(),
                                                sums.from(i * outputs_.columns), width);
      }
      const Corner corner = corner_of(first);
      const auto [rows, columns] = inside(corner, tiles);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t pixel = pixel_at(corner) + row * geometry_.output[kColumns];
        const float* unread = from.by_point.data;
        multiply(target_,
                 {sums.from(row * width), columns, unread, panels, data.output.pixels.from(pixel, channels.begin)},
                 panels.all(), data.steps.from(pixel, channels.begin));
      }
    }
  }
};

/// Along the rows alone, for any window that moves along them at stride 1: up to half as many multiplies. Each row of
/// the window is cut into triples of taps, and those lie side by side in the depth.
///
/// A tile's outputs are as far apart as the taps, so it takes as many tiles as the dilation to cover a stretch of
/// pixels.
class LineTiles final : public WinogradTiles {
 public:
  LineTiles(const WinogradFilters& filters, const Geometry& geometry)
      : kernels_(filters.target->kernels),
        scheme_(filters.scheme()),
        geometry_(geometry),
        along_(geometry.window[kColumns]),
        triples_(ceil_div(along_.size, 3)),
        stretch_(scheme_.outputs * along_.dilation),
        stretches_(ceil_div(geometry.output[kColumns], stretch_)) {}

  static bool suits(const Geometry& geometry) {
    constexpr int64_t kMostDilation = 32;
    const WindowAxis& along = geometry.window[kColumns];
    return along.size >= 3 && along.stride == 1 && along.dilation <= kMostDilation;
  }

  std::string name() const override { return fmt::format("1x{}", scheme_.outputs); }

  int64_t count() const override { return geometry_.output_rows() * stretches_ * along_.dilation; }
  int64_t grain() const override { return along_.dilation; }

  void transform_inputs(const LayerData& data, float* zeros, const TransformedTiles& to) const override {
    const Image& input = data.input;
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
std::unique_ptr<const WinogradTiles> if_suited(const WinogradFilters& filters, const Geometry& geometry) {
  return Tiles::suits(geometry) ? std::make_unique<Tiles>(filters, geometry) : nullptr;
}

}  // namespace

std::unique_ptr<const WinogradTiles> winograd_tiles(const WinogradFilters& filters, const Geometry& geometry) {
  if (filters.takes_codes()) return if_suited<CodeTiles>(filters, geometry);
  return (filters.way == WinogradWay::kLines ? if_suited<LineTiles> : if_suited<FloatTiles>)(filters, geometry);
}

}  // namespace runnel::cpu

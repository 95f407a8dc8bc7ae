// Winograd's convolution for 3 x 3 windows at stride 1. A tile of n x n inputs and the filters are both transformed so
// that n * n ordinary products over the channels give (n - 2) x (n - 2) outputs: up to four times fewer multiplies.
#include <algorithm>

#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

/// The columns that are taken through all the points and back to pixels together.
constexpr int64_t kBandColumns = 64;

/// The weights of one point. Rows are scaled once for all bands, which needs the depth to be one block.
Panels point_panels(const Target& target, const Geometry& geometry) {
  const Panels best(target, geometry.input_channels, geometry.channels,
                    Panels::best_form(target, geometry.input_channels, geometry.channels));
  return best.blocks() == 1 ? best : Panels(target, geometry.input_channels, geometry.channels);
}

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const Target& target, const Geometry& geometry, const WinogradKernels& scheme)
      : Layer(target, geometry),
        scheme_(scheme),
        size_(scheme.outputs + 2),
        points_(size_ * size_),
        panels_(point_panels(target, geometry)),
        band_panels_(std::max<int64_t>(1, kBandColumns / panels_.width_of(0))),
        tiles_down_(ceil_div(geometry.output[kRows], scheme.outputs)),
        tiles_across_(ceil_div(geometry.output[kColumns], scheme.outputs)),
        tiles_(geometry.batch * tiles_down_ * tiles_across_),
        channel_stride_(round_up(geometry.input_channels, target.kernels.lanes)),
        band_stride_(std::min(kBandColumns, panels_.padded_columns())),
        is_resident_(points_ * panels_.size() <= target.cache_floats * 3 / 8) {
    // A block's transformed inputs and one band's products should stay in the cache. Each block streams all the
    // weights, though, which takes as long as multiplying them by some 16 tiles.
    const int64_t fitting = target.cache_floats / 2 / (points_ * (channel_stride_ + band_stride_));
    block_tiles_ = std::clamp<int64_t>(fitting / 8 * 8, is_resident_ ? 16 : 24, 48);
    if (tiles_ < block_tiles_ * 3 / 2) block_tiles_ = tiles_;
  }

  std::string kernel() const override {
    return kernel_name(panels_, fmt::format("winograd {}x{}", scheme_.outputs, scheme_.outputs));
  }

  double nanoseconds() const override {
    constexpr double kTileOverhead = 40;
    const auto transformed = static_cast<double>(points_ * (channel_stride_ + panels_.padded_columns()));
    return static_cast<double>(points_) * product_nanoseconds(target_, panels_, tiles_) +
           static_cast<double>(tiles_) * (target_.pass_nanoseconds(transformed) + kTileOverhead);
  }

  /// From packed filters, [3, 3, channels] deep, to a packed matrix for each point.
  void derive_weights(const float* packed, Panels::Form form, const DerivedWeights& derived, RunContext& run) {
    weights_ = derived.get(packed, kernel(), points_ * panels_.size(), [&] {
      const int64_t tap_size = geometry_.input_channels * geometry_.channels;
      const Tensor filters = Tensor::empty(DType::kFloat32, {9, tap_size});
      unpack({target_, 9 * geometry_.input_channels, geometry_.channels, form}, packed, filters.data<float>());

      // Each point's matrix is made where it will lie, if it fits there, and packed from a copy.
      Tensor result = Tensor::empty(DType::kFloat32, {points_, panels_.size()});
      const Tensor made = panels_.size() >= tap_size ? result : Tensor::empty(DType::kFloat32, {points_, tap_size});
      WinogradTile tile{{}, made.data<float>(), made.dim(1), tap_size, nullptr, {}, {}};
      for (int tap = 0; tap < 9; ++tap) tile.pixels[tap] = rows_of(filters).row(tap);
      scheme_.transform_filters(tile);
      parallel_for(points_, run.threads(), [&](int64_t point, int seat) {
        auto* copy = run.scratch<float>(seat, tap_size);
        std::copy_n(rows_of(made).row(point), tap_size, copy);
        pack(target_.kernels, {copy, geometry_.channels, 1}, panels_, rows_of(result).row(point));
      });
      return result;
    });
  }

  void run(const LayerData& data, RunContext& run) const override {
    const int threads = run.threads_for(nanoseconds());
    const ProductGrid grid(tiles_, block_tiles_, 1, panels_, threads, panels_.columns());
    // One cache line more keeps the points of a tile out of each other's cache sets.
    const auto spacing = [&](int64_t stride) { return round_up(grid.most_rows() * stride, 32) + 16; };
    const int64_t fact_floats = grid.most_rows() * static_cast<int64_t>(sizeof(RowFacts) / sizeof(float));
    const int64_t floats = points_ * (spacing(channel_stride_) + spacing(band_stride_) + fact_floats) + channel_stride_;
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      const Rows inputs{run.scratch<float>(seat, floats), spacing(channel_stride_)};
      const Rows products{inputs.row(points_), spacing(band_stride_)};
      float* zeros = products.row(points_);
      const Block block{grid.rows_of(task), inputs, products, reinterpret_cast<RowFacts*>(zeros + channel_stride_)};
      std::fill_n(zeros, channel_stride_, 0);
      transform_inputs(data.input, block.tiles, zeros, inputs);

      const Range panels = grid.panels_of(task);
      for (int64_t first = panels.begin; first < panels.end; first += band_panels_) {
        const Range band{first, std::min(first + band_panels_, panels.end)};
        multiply_points(block, band, first == panels.begin);
        transform_outputs(data, block.tiles, {panels_.columns_of(first).begin, panels_.columns_of(band.end - 1).end},
                          products);
      }
    });
  }

 private:
  /// Some tiles, with their transformed inputs and one band's products, each by point.
  struct Block {
    Range tiles;
    Rows inputs;
    Rows products;
    RowFacts* facts;
  };

  struct Corner {
    int64_t item;
    int64_t row;
    int64_t column;
  };

  /// A tile's first output pixel.
  Corner corner_of(int64_t tile) const {
    return {tile / tiles_across_ / tiles_down_, tile / tiles_across_ % tiles_down_ * scheme_.outputs,
            tile % tiles_across_ * scheme_.outputs};
  }

  void transform_inputs(const Image& input, Range tiles, float* zeros, Rows inputs) const {
    const int64_t height = geometry_.input[kRows];
    WinogradTile tile{};
    tile.spacing = inputs.stride;
    tile.channels = geometry_.input_channels;
    for (int64_t index = tiles.begin; index < tiles.end; ++index) {
      const Corner corner = corner_of(index);
      for (int64_t i = 0; i < size_; ++i) {
        const int64_t y = geometry_.window[kRows].position(corner.row, i);
        for (int64_t j = 0; j < size_; ++j) {
          const int64_t x = geometry_.window[kColumns].position(corner.column, j);
          const bool is_inside = y >= 0 && y < height && x >= 0 && x < input.width;
          tile.pixels[i * size_ + j] =
              is_inside ? input.pixels.as<float>().row((corner.item * height + y) * input.width + x) : zeros;
        }
      }
      tile.transformed = inputs.data + (index - tiles.begin) * channel_stride_;
      scheme_.transform_input(tile);
    }
  }

  void multiply_points(const Block& block, Range band, bool is_first_band) const {
    const int64_t tiles = block.tiles.size();
    const bool is_cold = block.tiles.begin == 0 || !is_resident_;
    for (int64_t point = 0; point < points_; ++point) {
      const Rows a{block.inputs.row(point), channel_stride_};
      const float* weights = weights_ + point * panels_.size();
      RowFacts* facts = block.facts + point * tiles;
      if (is_first_band) scale_in_place(target_, a, tiles, weights, panels_, facts);
      const float* upcoming = point + 1 < points_ ? weights + panels_.size() + panels_.offset_of(band.begin)
                                                  : weights_ + panels_.offset_of(band.end % panels_.count());
      // The band's first column is to land at the start of the point's products.
      const Rows c{block.products.row(point) - panels_.columns_of(band.begin).begin, band_stride_};
      multiply(target_, {a, tiles, weights, panels_, c, is_cold ? upcoming : nullptr, {}, nullptr, facts}, band);
    }
  }

  void transform_outputs(const LayerData& data, Range tiles, Range channels, Rows products) const {
    const int64_t height = geometry_.output[kRows];
    const int64_t width = geometry_.output[kColumns];
    const TileSteps steps = data.steps.from(0, channels.begin);
    const Rows output = data.output.pixels.as<float>().from(0, channels.begin);
    WinogradTile tile{{}, nullptr, products.stride, channels.size(), steps.bias, {}, steps.bounds};
    for (int64_t index = tiles.begin; index < tiles.end; ++index) {
      const Corner corner = corner_of(index);
      const int64_t first = (corner.item * height + corner.row) * width + corner.column;
      const Extent inside{std::min<int64_t>(scheme_.outputs, height - corner.row),
                          std::min<int64_t>(scheme_.outputs, width - corner.column)};
      for (int64_t i = 0; i < scheme_.outputs; ++i) {
        for (int64_t j = 0; j < scheme_.outputs; ++j) {
          const bool is_inside = i < inside.rows && j < inside.columns;
          tile.pixels[i * scheme_.outputs + j] = is_inside ? output.row(first + i * width + j) : nullptr;
          tile.addends[i * scheme_.outputs + j] =
              is_inside ? steps.addend.as<float>().from(first + i * width + j).data : nullptr;
        }
      }
      tile.transformed = products.data + (index - tiles.begin) * band_stride_;
      scheme_.transform_output(tile);
      for (int64_t i = 0; steps.program != nullptr && i < inside.rows; ++i) {
        const int64_t pixel = first + i * width;
        steps.from(pixel, 0).run_program(target_.kernels, output.from(pixel), 0, {inside.columns, channels.size()});
      }
    }
  }

  const WinogradKernels& scheme_;
  int64_t size_;
  int64_t points_;
  Panels panels_;
  int64_t band_panels_;
  int64_t tiles_down_;
  int64_t tiles_across_;
  int64_t tiles_;
  int64_t channel_stride_;
  int64_t band_stride_;
  bool is_resident_;  // Whether the weights stay in the cache from one block to the next.
  int64_t block_tiles_;
  const float* weights_ = nullptr;
};

}  // namespace

std::unique_ptr<Layer> make_winograd_layer(const Target& target, const Stage& stage, const Geometry& geometry,
                                           const EvalContext& operands, const WinogradWeights& derived,
                                           double nanoseconds) {
  const auto is_plain_three = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!stage.has_constant_weights || stage.groups != 1 || stage.window.size() != 2 ||
      !std::ranges::all_of(stage.window, is_plain_three))
    return nullptr;

  std::unique_ptr<WinogradLayer> best;
  const DerivedWeights* weights = nullptr;
  for (size_t scheme = 0; scheme < derived.size(); ++scheme) {
    auto layer = std::make_unique<WinogradLayer>(target, geometry, target.kernels.winograd[scheme]);
    if (layer->nanoseconds() >= nanoseconds) continue;
    nanoseconds = layer->nanoseconds();
    best = std::move(layer);
    weights = &derived[scheme];
  }
  if (best)
    best->derive_weights(operands.input(stage.input(Stage::kWeights)).data<float>(), stage.form, *weights,
                         operands.run());
  return best;
}

}  // namespace runnel::cpu

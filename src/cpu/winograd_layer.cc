// Winograd's convolution: takes a block of tiles through their transform, the products and back while it is in the
// cache.
#include <algorithm>

#include "cpu/winograd_tiles.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kBandColumns = WinogradFilters::kBandColumns;

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const WinogradFilters& filters, const Geometry& geometry, std::unique_ptr<const WinogradTiles> tiles)
      : Layer(*filters.target, geometry),
        filters_(filters),
        tiles_(std::move(tiles)),
        points_(filters.points()),
        panels_(filters.panels()),
        band_panels_(std::max<int64_t>(1, kBandColumns / panels_.width_of(0))),
        input_stride_(panels_.depth() - geometry.input_channels +
                      round_up(geometry.input_channels, target_.kernels.lanes)),
        band_stride_(std::min(kBandColumns, round_up(geometry.channels, target_.kernels.lanes))),
        is_resident_(points_ * panels_.size() <= target_.cache_floats * 3 / 8) {
    // A block's transformed inputs and one band's products should stay in the cache. Each block streams all the
    // weights, though, which takes as long as multiplying them by some 16 tiles.
    const int64_t fitting = target_.cache_floats / 2 / (points_ * (input_stride_ + band_stride_));
    block_tiles_ = round_up(std::clamp<int64_t>(fitting / 8 * 8, is_resident_ ? 16 : 24, 48), tiles_->grain());
    if (tiles_->count() < block_tiles_ * 3 / 2) block_tiles_ = tiles_->count();
    nanoseconds_ = estimate_nanoseconds();
  }

  std::string kernel() const override { return kernel_name(panels_, "winograd " + tiles_->name()); }

  double estimate_nanoseconds() const {
    constexpr double kPixelOverhead = 0.6;
    const int64_t pixels = points_ * (panels_.depth() / geometry_.input_channels + 1);
    const auto transformed = static_cast<double>(points_ * (input_stride_ + panels_.padded_columns()));
    const double each_tile = target_.pass_nanoseconds(transformed) + kPixelOverhead * static_cast<double>(pixels);
    return static_cast<double>(points_) * product_nanoseconds(target_, panels_, tiles_->count()) +
           static_cast<double>(tiles_->count()) * each_tile;
  }

  const WinogradFilters& filters() const { return filters_; }
  void use_weights(const float* weights) { weights_ = weights; }

  void run(const LayerData& data, RunContext& run) const override {
    const int threads = threads_for(nanoseconds(), run);
    const ProductGrid grid(tiles_->count(), block_tiles_, tiles_->grain(), panels_, threads, panels_.columns());
    // One cache line more keeps the points of a tile out of each other's cache sets.
    const auto spacing = [&](int64_t stride) { return round_up(grid.most_rows() * stride, 32) + 16; };
    const int64_t fact_floats = points_ * grid.most_rows() * static_cast<int64_t>(sizeof(RowFacts) / sizeof(float));
    const int64_t product_floats = scratch_floats(panels_, grid.most_rows());
    const int64_t floats = points_ * (spacing(input_stride_) + spacing(band_stride_)) + product_floats + fact_floats +
                           geometry_.input_channels;
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      const Range tiles = grid.rows_of(task);
      const TransformedTiles inputs{tiles, {run.scratch<float>(seat, floats), spacing(input_stride_)}, input_stride_};
      const TransformedTiles products{tiles, {inputs.by_point.row(points_), spacing(band_stride_)}, band_stride_};
      float* scratch = products.by_point.row(points_);
      const Block block{inputs, products, scratch, reinterpret_cast<RowFacts*>(scratch + product_floats)};
      float* zeros = scratch + product_floats + fact_floats;
      std::fill_n(zeros, geometry_.input_channels, 0);
      tiles_->transform_inputs(data, zeros, inputs);

      const Range panels = grid.panels_of(task);
      for (int64_t first = panels.begin; first < panels.end; first += band_panels_) {
        const Range band{first, std::min(first + band_panels_, panels.end)};
        multiply_points(block, band, first == panels.begin);
        tiles_->transform_outputs(products, {panels_.columns_of(first).begin, panels_.columns_of(band.end - 1).end},
                                  data);
      }
    });
  }

 private:
  /// Some tiles' transformed inputs, and one band's products.
  struct Block {
    TransformedTiles inputs;
    TransformedTiles products;
    float* scratch;
    RowFacts* facts;
  };

  void multiply_points(const Block& block, Range band, bool is_first_band) const {
    const int64_t tiles = block.inputs.tiles.size();
    const bool is_cold = block.inputs.tiles.begin == 0 || !is_resident_;
    for (int64_t point = 0; point < points_; ++point) {
      const Rows a{block.inputs.by_point.row(point), input_stride_};
      const float* weights = weights_ + point * panels_.size();
      // Where the depth is one block, its rows are scaled once for all bands.
      RowFacts* facts = panels_.blocks() == 1 ? block.facts + point * tiles : nullptr;
      if (is_first_band && facts != nullptr) scale_in_place(target_, a, tiles, weights, panels_, facts);
      const float* upcoming = point + 1 < points_ ? weights + panels_.size() + panels_.offset_of(band.begin)
                                                  : weights_ + panels_.offset_of(band.end % panels_.count());
      // The band's first column is to land at the start of the point's products.
      const Rows c{block.products.by_point.row(point) - panels_.columns_of(band.begin).begin, band_stride_};
      multiply(target_, {a, tiles, weights, panels_, c, is_cold ? upcoming : nullptr, {}, block.scratch, facts}, band);
    }
  }

  WinogradFilters filters_;
  std::unique_ptr<const WinogradTiles> tiles_;
  int64_t points_;
  Panels panels_;
  int64_t band_panels_;
  int64_t input_stride_;
  int64_t band_stride_;
  bool is_resident_;  // Whether the weights stay in the cache from one block to the next.
  int64_t block_tiles_;
  const float* weights_ = nullptr;
};

WinogradFilters filters_for(const Target& target, WinogradWay way, const Geometry& geometry) {
  const int64_t window_columns = geometry.window[Geometry::kColumns].size;
  return {&target, way, geometry.window_rows(), window_columns, geometry.input_channels, geometry.channels};
}

std::unique_ptr<WinogradLayer> fastest_layer(const Target& target, const Stage& stage, const Geometry& geometry,
                                             double nanoseconds) {
  if (!stage.has_constant_weights || stage.groups != 1) return nullptr;
  std::unique_ptr<WinogradLayer> best;
  using Ways = std::span<const WinogradWay>;
  for (const WinogradWay way : stage.takes_codes ? Ways(&stage.winograd->way, 1) : Ways(kWinogradWays)) {
    const WinogradFilters filters = filters_for(target, way, geometry);
    std::unique_ptr<const WinogradTiles> tiles = winograd_tiles(filters, geometry);
    if (!tiles) continue;
    auto layer = std::make_unique<WinogradLayer>(filters, geometry, std::move(tiles));
    if (layer->nanoseconds() >= nanoseconds) continue;
    nanoseconds = layer->nanoseconds();
    best = std::move(layer);
  }
  return best;
}

/// From the weights as the stage holds them.
Tensor derive(const WinogradFilters& wanted, const Stage& stage, const float* packed, int threads) {
  const int64_t depth = wanted.window_rows * wanted.window_columns * wanted.input_channels;
  const Tensor plain = Tensor::empty(DType::kFloat32, {depth, wanted.channels});
  if (stage.winograd) {
    stage.winograd->unpack({packed, stage.winograd->panels().size()}, plain.data<float>());
  } else {
    unpack(Panels(*wanted.target, depth, wanted.channels, stage.form), packed, plain.data<float>());
  }
  Tensor result = Tensor::empty(DType::kFloat32, {wanted.points(), wanted.panels().size()});
  wanted.pack(plain.data<float>(), rows_of(result), threads);
  return result;
}

}  // namespace

std::optional<WinogradFilters> fastest_winograd_filters(const Target& target, const Stage& stage,
                                                        const Geometry& geometry) {
  const auto layer = fastest_layer(target, stage, geometry, make_product_layer(target, stage, geometry)->nanoseconds());
  return layer ? std::optional(layer->filters()) : std::nullopt;
}

std::unique_ptr<Layer> make_winograd_layer(const Target& target, const Stage& stage, const Geometry& geometry,
                                           const EvalContext& operands, const WinogradWeights& derived,
                                           double nanoseconds) {
  auto layer = fastest_layer(target, stage, geometry, stage.winograd ? HUGE_VAL : nanoseconds);
  if (!layer) return nullptr;
  const WinogradFilters& filters = layer->filters();
  const float* weights = operands.input(stage.input(Stage::kWeights)).data<float>();
  if (filters != stage.winograd) {
    weights = derived[static_cast<size_t>(filters.way)].get(
        weights, layer->kernel(), filters.points() * filters.panels().size(),
        [&] { return derive(filters, stage, weights, operands.run().threads()); });
  }
  layer->use_weights(weights);
  return layer;
}

}  // namespace runnel::cpu

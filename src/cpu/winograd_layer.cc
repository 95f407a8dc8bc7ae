// Winograd's convolution: takes a block of tiles through their transform, the products and back while it is in the
// cache.
#include <algorithm>

#include "cpu/winograd_tiles.h"

namespace runnel::cpu {
namespace {

/// The columns that are taken through all the points and back to pixels together.
constexpr int64_t kBandColumns = 64;

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const Target& target, const Geometry& geometry, std::unique_ptr<const WinogradTiles> tiles)
      : Layer(target, geometry),
        tiles_(std::move(tiles)),
        sizes_(tiles_->sizes()),
        panels_(target, sizes_.depth, geometry.channels, Panels::best_form(target, sizes_.depth, geometry.channels)),
        band_panels_(std::max<int64_t>(1, kBandColumns / panels_.width_of(0))),
        input_stride_(sizes_.depth - geometry.input_channels + round_up(geometry.input_channels, target.kernels.lanes)),
        band_stride_(std::min(kBandColumns, round_up(geometry.channels, target.kernels.lanes))),
        is_resident_(sizes_.points * panels_.size() <= target.cache_floats * 3 / 8) {
    // A block's transformed inputs and one band's products should stay in the cache. Each block streams all the
    // weights, though, which takes as long as multiplying them by some 16 tiles.
    const int64_t fitting = target.cache_floats / 2 / (sizes_.points * (input_stride_ + band_stride_));
    block_tiles_ = round_up(std::clamp<int64_t>(fitting / 8 * 8, is_resident_ ? 16 : 24, 48), sizes_.grain);
    if (sizes_.tiles < block_tiles_ * 3 / 2) block_tiles_ = sizes_.tiles;
    nanoseconds_ = estimate_nanoseconds();
  }

  std::string kernel() const override { return kernel_name(panels_, "winograd " + tiles_->name()); }

  double estimate_nanoseconds() const {
    constexpr double kPixelOverhead = 0.6;
    const int64_t pixels = sizes_.points * (sizes_.depth / geometry_.input_channels + 1);
    const auto transformed = static_cast<double>(sizes_.points * (input_stride_ + panels_.padded_columns()));
    const double each_tile = target_.pass_nanoseconds(transformed) + kPixelOverhead * static_cast<double>(pixels);
    return static_cast<double>(sizes_.points) * product_nanoseconds(target_, panels_, sizes_.tiles) +
           static_cast<double>(sizes_.tiles) * each_tile;
  }

  /// From the packed filters to a packed matrix for each point.
  void derive_weights(const float* packed, Panels::Form form, const DerivedWeights& derived, RunContext& run) {
    weights_ = derived.get(packed, kernel(), sizes_.points * panels_.size(), [&] {
      const Panels source(target_, geometry_.taps() * geometry_.input_channels, geometry_.channels, form);
      const Tensor filters = Tensor::empty(DType::kFloat32, {source.depth(), source.columns()});
      unpack(source, packed, filters.data<float>());

      // Each point's matrix is made where it will lie, if it fits there, and packed from a copy.
      const int64_t floats = sizes_.depth * geometry_.channels;
      const int64_t lanes = target_.kernels.lanes;
      const int64_t room = floats + (geometry_.channels % lanes != 0 ? lanes : 0);
      Tensor result = Tensor::empty(DType::kFloat32, {sizes_.points, panels_.size()});
      const Tensor made = panels_.size() >= room ? result : Tensor::empty(DType::kFloat32, {sizes_.points, room});
      tiles_->transform_filters(filters.data<float>(), rows_of(made));
      parallel_for(sizes_.points, run.threads(), [&](int64_t point, int seat) {
        auto* copy = run.scratch<float>(seat, floats);
        std::copy_n(rows_of(made).row(point), floats, copy);
        pack(target_.kernels, {copy, geometry_.channels, 1}, panels_, rows_of(result).row(point));
      });
      return result;
    });
  }

  void run(const LayerData& data, RunContext& run) const override {
    const int threads = threads_for(nanoseconds(), run);
    const ProductGrid grid(sizes_.tiles, block_tiles_, sizes_.grain, panels_, threads, panels_.columns());
    // One cache line more keeps the points of a tile out of each other's cache sets.
    const auto spacing = [&](int64_t stride) { return round_up(grid.most_rows() * stride, 32) + 16; };
    const int64_t fact_floats =
        sizes_.points * grid.most_rows() * static_cast<int64_t>(sizeof(RowFacts) / sizeof(float));
    const int64_t product_floats = scratch_floats(panels_, grid.most_rows());
    const int64_t floats = sizes_.points * (spacing(input_stride_) + spacing(band_stride_)) + product_floats +
                           fact_floats + geometry_.input_channels;
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      const Range tiles = grid.rows_of(task);
      const TransformedTiles inputs{tiles, {run.scratch<float>(seat, floats), spacing(input_stride_)}, input_stride_};
      const TransformedTiles products{tiles, {inputs.by_point.row(sizes_.points), spacing(band_stride_)}, band_stride_};
      float* scratch = products.by_point.row(sizes_.points);
      const Block block{inputs, products, scratch, reinterpret_cast<RowFacts*>(scratch + product_floats)};
      float* zeros = scratch + product_floats + fact_floats;
      std::fill_n(zeros, geometry_.input_channels, 0);
      tiles_->transform_inputs(data.input, zeros, inputs);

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
    for (int64_t point = 0; point < sizes_.points; ++point) {
      const Rows a{block.inputs.by_point.row(point), input_stride_};
      const float* weights = weights_ + point * panels_.size();
      // Where the depth is one block, its rows are scaled once for all bands.
      RowFacts* facts = panels_.blocks() == 1 ? block.facts + point * tiles : nullptr;
      if (is_first_band && facts != nullptr) scale_in_place(target_, a, tiles, weights, panels_, facts);
      const float* upcoming = point + 1 < sizes_.points ? weights + panels_.size() + panels_.offset_of(band.begin)
                                                        : weights_ + panels_.offset_of(band.end % panels_.count());
      // The band's first column is to land at the start of the point's products.
      const Rows c{block.products.by_point.row(point) - panels_.columns_of(band.begin).begin, band_stride_};
      multiply(target_, {a, tiles, weights, panels_, c, is_cold ? upcoming : nullptr, {}, block.scratch, facts}, band);
    }
  }

  std::unique_ptr<const WinogradTiles> tiles_;
  WinogradTiles::Sizes sizes_;
  Panels panels_;
  int64_t band_panels_;
  int64_t input_stride_;
  int64_t band_stride_;
  bool is_resident_;  // Whether the weights stay in the cache from one block to the next.
  int64_t block_tiles_;
  const float* weights_ = nullptr;
};

}  // namespace

std::unique_ptr<Layer> make_winograd_layer(const Target& target, const Stage& stage, const Geometry& geometry,
                                           const EvalContext& operands, const WinogradWeights& derived,
                                           double nanoseconds) {
  if (!stage.has_constant_weights || stage.groups != 1) return nullptr;

  std::unique_ptr<WinogradLayer> best;
  const DerivedWeights* weights = nullptr;
  auto ways = winograd_tiles(target.kernels, geometry);
  for (size_t way = 0; way < ways.size(); ++way) {
    if (!ways[way]) continue;
    auto layer = std::make_unique<WinogradLayer>(target, geometry, std::move(ways[way]));
    if (layer->nanoseconds() >= nanoseconds) continue;
    nanoseconds = layer->nanoseconds();
    best = std::move(layer);
    weights = &derived[way];
  }
  if (best) {
    best->derive_weights(operands.input(stage.input(Stage::kWeights)).data<float>(), stage.form, *weights,
                         operands.run());
  }
  return best;
}

}  // namespace runnel::cpu

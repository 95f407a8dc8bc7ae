// Winograd's convolution for 3 x 3 windows at stride 1. A tile of n x n inputs and the filters are both transformed so
// that n * n ordinary products over the channels give (n - 2) x (n - 2) outputs: up to four times fewer multiplies.
#include <algorithm>

#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const Target& target, const Geometry& geometry, const WinogradKernels& scheme)
      : Layer(target, geometry),
        scheme_(scheme),
        size_(scheme.outputs + 2),
        points_(size_ * size_),
        panels_(target.kernels, points_ * geometry.input_channels, geometry.channels),
        tiles_down_(ceil_div(geometry.output[kRows], scheme.outputs)),
        tiles_across_(ceil_div(geometry.output[kColumns], scheme.outputs)),
        tiles_(geometry.batch * tiles_down_ * tiles_across_),
        channel_stride_(round_up(geometry.input_channels, target.kernels.lanes)),
        widest_(std::min(target.kernels.lanes * target.kernels.panel_vectors,
                         round_up(geometry.channels, target.kernels.lanes))) {
    // A block's transformed inputs and one panel's products should stay in the cache. Each block streams all the
    // weights, though, which takes as long as multiplying them by some 16 tiles.
    const int64_t fitting = target.cache_floats / 2 / (points_ * (channel_stride_ + widest_));
    const int64_t least = stays_in_cache(target, panels_) ? 12 : 24;
    block_tiles_ = std::clamp<int64_t>(fitting / 6 * 6, least, 48);
    if (tiles_ < block_tiles_ * 3 / 2) block_tiles_ = tiles_;
  }

  std::string kernel() const override { return fmt::format("winograd {0}x{0}", scheme_.outputs); }

  double nanoseconds() const override {
    const auto weights = static_cast<double>(panels_.size());
    const auto tiles = static_cast<double>(tiles_);
    const auto transformed =
        static_cast<double>(points_ * (channel_stride_ + round_up(geometry_.channels, target_.kernels.lanes)));
    return std::max(target_.product_nanoseconds(tiles * weights), Target::memory_nanoseconds(weights)) +
           target_.pass_nanoseconds(tiles * transformed) + tiles * 40;
  }

  /// From packed filters, [3, 3, channels] deep, to the same panels [points, channels] deep.
  void derive_weights(const float* packed, const DerivedWeights& derived, RunContext& run) {
    weights_ = derived.get([&] {
      const int64_t channels = geometry_.input_channels;
      const Panels filters(target_.kernels, 9 * channels, geometry_.channels);
      Tensor transformed = Tensor::empty(DType::kFloat32, {panels_.size()});
      parallel_for(panels_.count(), run.threads(), [&](int64_t panel, int /*seat*/) {
        WinogradTile tile{};
        tile.spacing = tile.channels = channels * panels_.width_of(panel);
        tile.transformed = transformed.data<float>() + panels_.offset_of(panel);
        for (int tap = 0; tap < 9; ++tap)
          tile.pixels[tap] = const_cast<float*>(packed) + filters.offset_of(panel) + tap * tile.spacing;
        scheme_.transform_filters(tile);
      });
      return transformed;
    });
  }

  void run(const LayerData& data, RunContext& run) const override {
    const int threads = run.threads_for(nanoseconds());
    const ProductGrid grid(tiles_, block_tiles_, 1, panels_, threads, /*shares_rows=*/false);
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      const Range tiles = grid.rows_of(task);
      // One cache line more keeps the points of a tile out of each other's cache sets.
      const auto spacing = [&](int64_t stride) { return round_up(grid.most_rows() * stride, 32) + 16; };
      const Rows inputs{
          run.scratch<float>(seat, points_ * (spacing(channel_stride_) + spacing(widest_)) + channel_stride_),
          spacing(channel_stride_)};
      const Rows products{inputs.row(points_), spacing(widest_)};
      float* zeros = products.row(points_);
      std::fill_n(zeros, channel_stride_, 0);

      transform_inputs(data.input, tiles, zeros, inputs);
      for (int64_t panel = grid.panels_of(task).begin; panel < grid.panels_of(task).end; ++panel) {
        multiply_points(inputs, tiles, panel, products);
        transform_outputs(data, tiles, panels_.columns_of(panel), products);
      }
    });
  }

 private:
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
              is_inside ? input.pixels.row((corner.item * height + y) * input.width + x) : zeros;
        }
      }
      tile.transformed = inputs.data + (index - tiles.begin) * channel_stride_;
      scheme_.transform_input(tile);
    }
  }

  void multiply_points(ConstRows inputs, Range tiles, int64_t panel, Rows products) const {
    const Panels one(target_.kernels, geometry_.input_channels, panels_.width_of(panel));
    const bool is_cold = tiles.begin == 0 || !stays_in_cache(target_, panels_);
    for (int64_t point = 0; point < points_; ++point) {
      const float* weights = weights_ + panels_.offset_of(panel) + point * one.size();
      multiply(
          target_,
          {{inputs.row(point), channel_stride_}, tiles.size(), weights, one, {products.row(point), widest_}, is_cold},
          one.all());
    }
  }

  void transform_outputs(const LayerData& data, Range tiles, Range channels, Rows products) const {
    const int64_t height = geometry_.output[kRows];
    const int64_t width = geometry_.output[kColumns];
    const TileSteps steps = data.steps.from(0, channels.begin);
    const Rows output = data.output.pixels.from(0, channels.begin);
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
          tile.addends[i * scheme_.outputs + j] = is_inside ? steps.addend.from(first + i * width + j).data : nullptr;
        }
      }
      tile.transformed = products.data + (index - tiles.begin) * widest_;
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
  int64_t tiles_down_;
  int64_t tiles_across_;
  int64_t tiles_;
  int64_t channel_stride_;
  int64_t widest_;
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
  if (stage.groups != 1 || stage.window.size() != 2 || !std::ranges::all_of(stage.window, is_plain_three))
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
  if (best) best->derive_weights(operands.input(stage.input(Stage::kWeights)).data<float>(), *weights, operands.run());
  return best;
}

}  // namespace runnel::cpu

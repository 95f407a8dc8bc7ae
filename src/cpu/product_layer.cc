// Convolution as a product: each row of the left-hand matrix is the patch under one output pixel.
#include <algorithm>

#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

class ProductLayer final : public StripLayer {
 public:
  ProductLayer(const Target& target, const Stage& stage, const Geometry& geometry)
      : StripLayer(target, geometry),
        groups_(stage.groups),
        group_channels_(geometry.input_channels / groups_),
        panels_(target.kernels, geometry.taps() * group_channels_, geometry.channels / groups_),
        gathers_(!std::ranges::all_of(geometry.window, &WindowAxis::is_pointwise)),
        block_rows_(rows_per_block(target, panels_)) {
    if (gathers_)
      block_rows_ =
          std::clamp<int64_t>(target.cache_floats / 2 / patch_stride(), 24, std::max<int64_t>(block_rows_, 24));
  }

  std::string kernel() const override { return gathers_ ? "patches" : "product"; }

  double nanoseconds() const override {
    const auto weights = static_cast<double>(groups_ * panels_.size());
    const auto pixels = static_cast<double>(geometry_.output_pixels());
    const double gathered = gathers_ ? pixels * static_cast<double>(groups_ * panels_.depth()) : 0;
    return std::max(target_.product_nanoseconds(pixels * weights), Target::memory_nanoseconds(weights)) +
           target_.pass_nanoseconds(gathered + pixels * static_cast<double>(geometry_.channels)) / 2;
  }

  int64_t scratch_floats() const override { return gathers_ ? block_rows_ * patch_stride() : 0; }

  void compute(const LayerData& data, Range pixels, float* scratch) const override {
    for (int64_t first = pixels.begin; first < pixels.end; first += block_rows_) {
      compute_block(data, {first, std::min(first + block_rows_, pixels.end)}, panels_.all(), first == 0, scratch);
    }
  }

  void run(const LayerData& data, RunContext& run) const override {
    const int threads = run.threads_for(nanoseconds());
    const ProductGrid grid(geometry_.output_pixels(), block_rows_, target_.kernels.tile_rows, panels_, threads,
                           !gathers_);
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      float* scratch = gathers_ ? run.scratch<float>(seat, grid.most_rows() * patch_stride()) : nullptr;
      const Range pixels = grid.rows_of(task);
      compute_block(data, pixels, grid.panels_of(task), pixels.begin == 0, scratch);
    });
  }

 private:
  int64_t patch_stride() const { return round_up(panels_.depth(), target_.kernels.lanes); }

  void compute_block(const LayerData& data, Range pixels, Range panels, bool is_first, float* scratch) const {
    const bool is_cold = is_first || groups_ > 1 || !stays_in_cache(target_, panels_);
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t first_channel = group * group_channels_;
      const int64_t first_column = group * panels_.columns();
      const ConstRows a = gathers_ ? gather(data.input, first_channel, pixels, {scratch, patch_stride()})
                                   : data.input.at(pixels.begin).from(0, first_channel);
      const Rows c = data.output.at(pixels.begin).from(0, first_column);
      multiply(target_, {a, pixels.size(), data.weights + group * panels_.size(), panels_, c, is_cold}, panels,
               data.steps.from(pixels.begin, first_column));
    }
  }

  Rows gather(const Image& input, int64_t first_channel, Range pixels, Rows patches) const {
    const int64_t window_row_size = geometry_.window[kColumns].size * group_channels_;
    geometry_.for_each_row(pixels, [&](int64_t output_row, Range columns, int64_t done) {
      geometry_.for_each_window_row(output_row, [&](int64_t window_row, int64_t input_row) {
        const Rows to = patches.from(done, window_row * window_row_size);
        if (input_row < 0) return clear(to, {columns.size(), window_row_size});
        gather_row(input.row(input_row).from(0, first_channel), columns, to);
      });
    });
    return patches;
  }

  /// The output columns among `columns` for which the taps from `first` to `last` all lie inside the image.
  Range inside(Range columns, int64_t first, int64_t last) const {
    const WindowAxis& along = geometry_.window[kColumns];
    const int64_t begin = std::clamp(-floor_div(along.position(0, first), along.stride), columns.begin, columns.end);
    const int64_t end = floor_div(geometry_.input[kColumns] - 1 - along.position(0, last), along.stride) + 1;
    return {begin, std::clamp(end, begin, columns.end)};
  }

  void gather_row(ConstRows row, Range columns, Rows to) const {
    const WindowAxis& along = geometry_.window[kColumns];
    const auto copy_taps = [&](Range part, int64_t tap, int64_t taps) {
      if (part.empty()) return;
      target_.kernels.copy({row.row(along.position(part.begin, tap)), row.stride * along.stride},
                           to.from(part.begin - columns.begin, tap * group_channels_),
                           {part.size(), taps * group_channels_});
    };
    const auto copy_tap_by_tap = [&](Range part) {
      for (int64_t tap = 0; tap < along.size && !part.empty(); ++tap) {
        const Range valid = inside(part, tap, tap);
        copy_taps(valid, tap, 1);
        for (const Range padding : {Range{part.begin, valid.begin}, Range{valid.end, part.end}}) {
          clear(to.from(padding.begin - columns.begin, tap * group_channels_), {padding.size(), group_channels_});
        }
      }
    };
    if (along.dilation != 1 || row.stride != group_channels_) return copy_tap_by_tap(columns);

    const Range whole = inside(columns, 0, along.size - 1);  // Where the taps are one contiguous run.
    copy_tap_by_tap({columns.begin, whole.begin});
    copy_taps(whole, 0, along.size);
    copy_tap_by_tap({whole.end, columns.end});
  }

  static void clear(Rows rows, Extent extent) {
    for (int64_t row = 0; row < extent.rows; ++row) std::fill_n(rows.row(row), extent.columns, 0);
  }

  int64_t groups_;
  int64_t group_channels_;
  Panels panels_;
  bool gathers_;
  int64_t block_rows_;
};

}  // namespace

std::unique_ptr<StripLayer> make_product_layer(const Target& target, const Stage& stage, const Geometry& geometry) {
  return std::make_unique<ProductLayer>(target, stage, geometry);
}

}  // namespace runnel::cpu

// Convolution as a product: each row of the left-hand matrix is the patch under one output pixel.
#include <algorithm>
#include <numeric>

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
        panels_(target, geometry.taps() * group_channels_, geometry.channels / groups_, stage.form),
        block_rows_(rows_per_block(target, panels_)) {
    constexpr int64_t kNarrowestInRuns = 8;
    if (std::ranges::all_of(geometry.window, &WindowAxis::is_pointwise)) {
      fetch_ = Fetch::kDirect;
    } else if (!panels_.is_paired() && panels_.blocks() == 1 && geometry.output[kColumns] >= kNarrowestInRuns) {
      fetch_ = Fetch::kRuns;
      plan_runs();
    } else {
      block_rows_ = std::clamp<int64_t>(target.cache_floats / 2 / patch_stride(), 48, block_rows_);
    }
  }

  std::string kernel() const override {
    constexpr std::array kNames = {"product", "runs", "patches"};
    return fmt::format("{}{}", panels_.is_paired() ? "paired " : "", kNames.at(static_cast<size_t>(fetch_)));
  }

  double nanoseconds() const override {
    const int64_t moved = (fetch_ == Fetch::kPatches ? panels_.depth() : group_channels_) + panels_.padded_columns();
    const double passes = target_.pass_nanoseconds(static_cast<double>(geometry_.output_pixels() * moved)) / 2;
    return static_cast<double>(groups_) * (product_nanoseconds(target_, panels_, geometry_.output_pixels()) + passes);
  }

  int64_t scratch_floats() const override { return scratch_for(block_rows_); }

  int64_t weight_floats() const override { return groups_ * panels_.size(); }

  void compute(const LayerData& data, Range pixels, float* scratch) const override {
    const int64_t blocks = ceil_div(pixels.size(), block_rows_);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range part = part_of(pixels.size(), blocks, block, std::gcd(block_rows_, grain()));
      compute_block(data, {pixels.begin + part.begin, pixels.begin + part.end}, panels_.all(), scratch);
    }
  }

  void run(const LayerData& data, RunContext& run) const override {
    const int threads = run.threads_for(nanoseconds());
    const bool is_cheap_to_fetch = fetch_ == Fetch::kDirect && !panels_.is_paired();
    const ProductGrid grid(geometry_.output_pixels(), block_rows_, grain(), panels_, threads,
                           is_cheap_to_fetch ? 64 : 512);
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      compute_block(data, grid.rows_of(task), grid.panels_of(task),
                    run.scratch<float>(seat, scratch_for(grid.most_rows())));
    });
  }

 private:
  /// How the rows of the left-hand matrix are come by.
  enum class Fetch : uint8_t {
    kDirect,   // They are the input's pixels.
    kRuns,     // They are read in runs from a padded copy of the input rows under one output row.
    kPatches,  // Each is copied together.
  };

  int64_t patch_stride() const { return round_up(panels_.depth(), target_.kernels.lanes); }
  int64_t window_rows() const { return geometry_.taps() / geometry_.window[kColumns].size; }

  /// Blocks are multiples of this.
  int64_t grain() const {
    if (fetch_ == Fetch::kRuns && block_rows_ % geometry_.output[kColumns] == 0) return geometry_.output[kColumns];
    return panels_.is_paired() ? 8 : target_.kernels.tile_rows;
  }

  int64_t scratch_for(int64_t rows) const {
    if (fetch_ == Fetch::kRuns) return window_rows() * padded_row_;
    return (fetch_ == Fetch::kPatches ? rows * patch_stride() : 0) + cpu::scratch_floats(panels_, rows);
  }

  void plan_runs() {
    constexpr int64_t kLongestPiece = 256;
    const WindowAxis& along = geometry_.window[kColumns];
    const int64_t width = geometry_.output[kColumns];
    piece_ = std::min(width, kLongestPiece);
    block_rows_ = width <= kLongestPiece ? round_up(block_rows_, width) : kLongestPiece;
    padded_row_ = round_up(((piece_ - 1) * along.stride + along.span()) * group_channels_, 16);
    for (int64_t row = 0; row < window_rows(); ++row) {
      for (int64_t tap = 0; tap < (along.dilation == 1 ? 1 : along.size); ++tap) {
        runs_.push_back(row * padded_row_ + tap * along.dilation * group_channels_);
      }
    }
  }

  void compute_block(const LayerData& data, Range pixels, Range panels, float* scratch) const {
    const bool is_cold = pixels.begin == 0 || groups_ > 1 || !stays_in_cache(target_, panels_);
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t first_channel = group * group_channels_;
      const int64_t first_column = group * panels_.columns();
      const float* weights = data.weights + group * panels_.size();
      const float* upcoming = is_cold ? weights + panels_.offset_of(panels.end % panels_.count()) : nullptr;
      const auto multiply_rows = [&](ConstRows a, int64_t first, int64_t count, float* spare) {
        const Product product{a,        count, weights, panels_, data.output.at(first).from(0, first_column),
                              upcoming, runs_, spare};
        multiply(target_, product, panels, data.steps.from(first, first_column));
      };
      switch (fetch_) {
        case Fetch::kDirect:
          multiply_rows(data.input.at(pixels.begin).from(0, first_channel), pixels.begin, pixels.size(), scratch);
          break;
        case Fetch::kPatches: {
          const Rows patches = gather(data.input, first_channel, pixels, {scratch, patch_stride()});
          multiply_rows(patches, pixels.begin, pixels.size(), patches.row(pixels.size()));
          break;
        }
        case Fetch::kRuns:
          geometry_.for_each_row(pixels, [&](int64_t row, Range columns, int64_t done) {
            for (int64_t first = columns.begin; first < columns.end; first += piece_) {
              const Range piece{first, std::min(first + piece_, columns.end)};
              multiply_rows(pad_rows(data.input, first_channel, row, piece, scratch),
                            pixels.begin + done + first - columns.begin, piece.size(), nullptr);
            }
          });
      }
    }
  }

  ConstRows pad_rows(const Image& input, int64_t first_channel, int64_t output_row, Range columns,
                     float* padded) const {
    const WindowAxis& along = geometry_.window[kColumns];
    const Range wanted{along.position(columns.begin, 0), along.position(columns.end - 1, along.size - 1) + 1};
    const Range present{std::max<int64_t>(wanted.begin, 0), std::min(wanted.end, geometry_.input[kColumns])};
    geometry_.for_each_window_row(output_row, [&](int64_t window_row, int64_t input_row) {
      const Rows to{padded + window_row * padded_row_, group_channels_};
      if (input_row < 0 || present.empty()) return std::fill(to.data, to.row(wanted.size()), 0);
      const Rows inside = to.from(present.begin - wanted.begin);
      std::fill(to.data, inside.data, 0);
      const ConstRows from = input.row(input_row).from(present.begin, first_channel);
      target_.kernels.copy(
          from, inside,
          from.stride == to.stride ? Extent{1, present.size() * to.stride} : Extent{present.size(), to.stride});
      std::fill(inside.row(present.size()), to.row(wanted.size()), 0);
    });
    return {padded, along.stride * group_channels_};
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
  int64_t block_rows_;
  Fetch fetch_ = Fetch::kPatches;
  // For kRuns: the most pixels that are padded at once, the floats in each padded row, and where a pixel's runs start.
  int64_t piece_ = 0;
  int64_t padded_row_ = 0;
  std::vector<int64_t> runs_;
};

}  // namespace

std::unique_ptr<StripLayer> make_product_layer(const Target& target, const Stage& stage, const Geometry& geometry) {
  return std::make_unique<ProductLayer>(target, stage, geometry);
}

}  // namespace runnel::cpu

// Convolution as a product: each row of the left-hand matrix is the patch under one output pixel.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/formats.h"
#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

class ProductLayer final : public StripLayer {
 public:
  ProductLayer(const Target& target, const Stage& stage, const Geometry& geometry)
      : StripLayer(target, geometry),
        reads_planes_(stage.reads_planes),
        groups_(stage.groups),
        group_channels_(geometry.input_channels / groups_),
        element_size_(stage.takes_codes ? 1 : sizeof(float)),
        run_length_(stage.run_length()),
        run_spacing_(round_up(run_length_, sizeof(float) / element_size_)),
        panels_(target, geometry.taps() * group_channels_ / run_length_ * run_spacing_, geometry.channels / groups_,
                stage.form, stage.scale_depth),
        block_rows_(rows_per_block(target, panels_)) {
    // Runs take one output row at a time, which makes for short tiles. Short runs are slow to gather, though.
    const int64_t narrowest_in_runs = reads_planes_ ? 1 : run_length_ * element_size_ < 64 ? 3 : 8;
    const bool reads_runs = stage.takes_codes
                                ? stays_in_cache(target, panels_) && !stage.window.empty()
                                : format_of(panels_.form()).prepare_rows == nullptr && panels_.blocks() == 1;
    if (std::ranges::all_of(geometry.window, &WindowAxis::is_pointwise) && run_spacing_ == run_length_) {
      fetch_ = Fetch::kDirect;
    } else if (reads_runs && geometry.output[kColumns] >= narrowest_in_runs) {
      fetch_ = Fetch::kRuns;
      plan_runs();
    } else {
      block_rows_ = std::clamp<int64_t>(target.cache_floats / 2 / floats(patch_stride()), 48, block_rows_);
    }
    // A few rows more, as 7 x 7 pixels have, are not worth streaming the weights twice.
    const int64_t pixels = geometry.output_pixels();
    if (fetch_ != Fetch::kRuns && pixels < block_rows_ * 5 / 4) block_rows_ = std::max(block_rows_, pixels);
    scratch_floats_ = scratch_for(std::min(block_rows_, geometry.output_pixels()));
    nanoseconds_ = estimate_nanoseconds();
  }

  std::string kernel() const override {
    constexpr std::array kNames = {"product", "runs", "patches"};
    return kernel_name(panels_, kNames.at(static_cast<size_t>(fetch_)));
  }

  double estimate_nanoseconds() const {
    const int64_t moved =
        floats(fetch_ == Fetch::kPatches ? panels_.depth() : group_channels_) + panels_.padded_columns();
    const double passes = target_.pass_nanoseconds(static_cast<double>(geometry_.output_pixels() * moved)) / 2;
    return static_cast<double>(groups_) * (product_nanoseconds(target_, panels_, geometry_.output_pixels()) + passes);
  }

  int64_t scratch_floats() const override { return scratch_floats_; }

  int64_t weight_floats() const override { return groups_ * panels_.size(); }

  void compute(const LayerData& data, Range pixels, float* scratch) const override {
    if (pixels.size() <= block_rows_) return compute_block(data, pixels, panels_.all(), scratch);
    const int64_t blocks = ceil_div(pixels.size(), block_rows_);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range part = part_of(pixels.size(), blocks, block, std::gcd(block_rows_, grain()));
      compute_block(data, {pixels.begin + part.begin, pixels.begin + part.end}, panels_.all(), scratch);
    }
  }

 private:
  void run_on_threads(const LayerData& data, RunContext& run) const override {
    const int threads = threads_for(nanoseconds(), run);
    const bool is_cheap_to_fetch = fetch_ == Fetch::kDirect && format_of(panels_.form()).prepare_rows == nullptr;
    const ProductGrid grid(geometry_.output_pixels(), block_rows_, takes_whole_rows() ? grain() : 1, panels_, threads,
                           is_cheap_to_fetch ? 64 : 512);
    parallel_for(grid.tasks(), threads, [&](int64_t task, int seat) {
      compute_block(data, grid.rows_of(task), grid.panels_of(task),
                    run.scratch<float>(seat, scratch_for(grid.most_rows())));
    });
  }

  /// How the rows of the left-hand matrix are come by.
  enum class Fetch : uint8_t {
    kDirect,   // They are the input's pixels.
    kRuns,     // They are read in runs from a padded copy of the input rows under a few output rows.
    kPatches,  // Each is copied together.
  };

  int64_t patch_stride() const { return round_up(panels_.depth(), target_.kernels.lanes); }
  int64_t floats(int64_t elements) const { return round_up(floats_for(elements, element_size_), 16); }

  bool takes_whole_rows() const { return fetch_ == Fetch::kRuns && block_rows_ % geometry_.output[kColumns] == 0; }

  /// One thread's blocks are multiples of this.
  int64_t grain() const {
    if (takes_whole_rows()) return geometry_.output[kColumns];
    return panels_.is_paired() ? 8 : target_.kernels.tile_rows;
  }

  int64_t scratch_for(int64_t rows) const { return fetched_floats(rows) + cpu::scratch_floats(panels_, rows); }

  int64_t fetched_floats(int64_t rows) const {
    if (fetch_ == Fetch::kRuns) return floats(padded_rows_ * padded_row_);
    return fetch_ == Fetch::kPatches ? floats(rows * patch_stride()) : 0;
  }

  void plan_runs() {
    constexpr int64_t kLongestPiece = 256;
    const WindowAxis& along = geometry_.window[kColumns];
    const int64_t width = geometry_.output[kColumns];
    piece_ = std::min(width, kLongestPiece);
    block_rows_ = width <= kLongestPiece ? round_up(block_rows_, width) : kLongestPiece;
    padded_row_ =
        round_up(((piece_ - 1) * along.stride + along.span()) * group_channels_ + run_spacing_ - run_length_, 16);
    // Where the windows of neighbouring output rows overlap, each adds only its new rows to the copy.
    constexpr int64_t kNearBytes = 16 << 10;
    const WindowAxis& down = geometry_.window[kRows];
    const bool shares_rows = piece_ == width && geometry_.window_rows() == down.span() && down.dilation == 1;
    padded_rows_ = geometry_.window_rows();
    if (shares_rows && down.stride < down.size) {
      padded_rows_ = std::max(down.size + down.stride, kNearBytes / (padded_row_ * element_size_));
    }
    for (int64_t row = 0; row < geometry_.window_rows(); ++row) {
      for (int64_t tap = 0; tap < (along.dilation == 1 ? 1 : along.size); ++tap) {
        for (int64_t word = 0; word < (panels_.is_graded() ? run_spacing_ : 1); word += sizeof(float)) {
          runs_.push_back(row * padded_row_ + tap * along.dilation * group_channels_ + word);
        }
      }
    }
  }

  void compute_block(const LayerData& data, Range pixels, Range panels, float* scratch) const {
    const bool is_cold = pixels.begin == 0 || groups_ > 1 || !stays_in_cache(target_, panels_);
    float* spare = scratch + fetched_floats(pixels.size());
    const AnyRows fetched{scratch, fetch_ == Fetch::kRuns ? group_channels_ : patch_stride(), element_size_};
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t first_channel = group * group_channels_;
      const int64_t first_column = group * panels_.columns();
      const float* weights = data.weights + group * panels_.size();
      const float* upcoming =
          is_cold ? weights + (panels.end < panels_.count() ? panels_.offset_of(panels.end) : 0) : nullptr;
      const auto multiply_rows = [&](AnyRows a, int64_t first, int64_t count) {
        const Product product{a,        count, weights, panels_, data.output.at(first).from(0, first_column),
                              upcoming, runs_, spare,   nullptr, geometry_.output_pixels() <= kFewRows};
        multiply(target_, product, panels, data.steps.from(first, first_column));
      };
      switch (fetch_) {
        case Fetch::kDirect:
          multiply_rows(data.input.at(pixels.begin).from(0, first_channel), pixels.begin, pixels.size());
          break;
        case Fetch::kPatches:
          gather(data, first_channel, pixels, fetched);
          multiply_rows(fetched, pixels.begin, pixels.size());
          break;
        case Fetch::kRuns: for_each_padded_piece(data, first_channel, pixels, fetched, multiply_rows);
      }
    }
  }

  void copy(AnyRows from, AnyRows to, Extent extent) const {
    extent = extent.merged_for(from, to);
    if (element_size_ == 1) return target_.kernels.copy_codes(from.as<uint8_t>(), to.as<uint8_t>(), extent);
    target_.kernels.copy(from.as<float>(), to.as<float>(), extent);
  }

  /// Calls `visit(left-hand matrix, first pixel, count)`.
  template <class Visitor>
  void for_each_padded_piece(const LayerData& data, int64_t first_channel, Range pixels, AnyRows padded,
                             const Visitor& visit) const {
    const WindowAxis& down = geometry_.window[kRows];
    int64_t top = padded_rows_;  // Of the last window in the copy, if that spans whole rows.
    geometry_.for_each_row(pixels, [&](int64_t row, Range columns, int64_t done) {
      const bool is_whole = columns.size() == geometry_.output[kColumns];
      const bool continues =
          is_whole && top + down.stride + geometry_.window_rows() <= padded_rows_ && row % geometry_.output[kRows] != 0;
      top = continues ? top + down.stride : 0;
      const AnyRows window = padded.from(0, top * padded_row_);
      for (int64_t first = columns.begin; first < columns.end; first += piece_) {
        const Range piece{first, std::min(first + piece_, columns.end)};
        pad_rows(data, first_channel, row, piece, continues ? down.size - down.stride : 0, window);
        visit(window.with_stride(geometry_.window[kColumns].stride * group_channels_),
              pixels.begin + done + first - columns.begin, piece.size());
      }
      if (!is_whole) top = padded_rows_;
    });
  }

  /// Copies the rows of the window from `first_row` on.
  void pad_rows(const LayerData& data, int64_t first_channel, int64_t output_row, Range columns, int64_t first_row,
                AnyRows padded) const {
    const auto [wanted, present] = geometry_.columns_under(columns);
    const auto pad = [&](int64_t first, int64_t count) {
      std::memset(padded.from(0, first * padded_row_).data, data.padding(output_row),
                  count * padded_row_ * element_size_);
    };
    if (wanted != present) pad(first_row, geometry_.window_rows() - first_row);  // One call beats two for each row.
    geometry_.for_each_window_row(output_row, [&](int64_t window_row, int64_t input_row) {
      if (window_row < first_row || present.empty()) return;
      if (input_row < 0) return pad(window_row, 1);
      const AnyRows to = padded.from(present.begin - wanted.begin, window_row * padded_row_);
      if (reads_planes_) return interleave(data.input.pixels.as<float>(), input_row, present, to.as<float>());
      copy(data.input.row(input_row).from(present.begin, first_channel), to, {present.size(), group_channels_});
    });
  }

  /// `planes` has the rows of each channel of each item.
  void interleave(ConstRows planes, int64_t input_row, Range columns, Rows to) const {
    const int64_t height = geometry_.input[kRows];
    const int64_t first = input_row + input_row / height * height * (group_channels_ - 1);
    target_.kernels.transpose({planes.row(first) + columns.begin, height * planes.stride}, to,
                              {group_channels_, columns.size()});
    // The hardware does not follow streams that pause for a whole row of products.
    const int64_t ahead = geometry_.window[kRows].stride;
    for (int64_t channel = 0; channel < group_channels_ && input_row % height + ahead < height; ++channel) {
      const float* next = planes.row(first + channel * height + ahead);
      for (int64_t column = columns.begin; column < columns.end; column += kCacheLine / sizeof(float)) {
        __builtin_prefetch(next + column, 0, 2);
      }
    }
  }

  void gather(const LayerData& data, int64_t first_channel, Range pixels, AnyRows patches) const {
    const int64_t window_row_size = panels_.depth() / geometry_.window_rows();
    geometry_.for_each_row(pixels, [&](int64_t output_row, Range columns, int64_t done) {
      geometry_.for_each_window_row(output_row, [&](int64_t window_row, int64_t input_row) {
        const AnyRows to = patches.from(done, window_row * window_row_size);
        if (input_row < 0) return fill(to, {columns.size(), window_row_size}, data.padding(output_row));
        gather_row(data.input.row(input_row).from(0, first_channel), columns, to, data.padding(output_row));
      });
    });
  }

  void gather_row(AnyRows row, Range columns, AnyRows to, uint8_t padding) const {
    const WindowAxis& along = geometry_.window[kColumns];
    const int64_t tap_spacing = along.dilation == 1 ? group_channels_ : run_spacing_;
    const auto copy_taps = [&](Range part, int64_t tap, int64_t taps) {
      if (part.empty()) return;
      copy(row.from(along.position(part.begin, tap)).with_stride(row.stride * along.stride),
           to.from(part.begin - columns.begin, tap * tap_spacing), {part.size(), taps * group_channels_});
    };
    const auto copy_tap_by_tap = [&](Range part) {
      for (int64_t tap = 0; tap < along.size && !part.empty(); ++tap) {
        const Range valid = geometry_.columns_inside(part, tap, tap);
        copy_taps(valid, tap, 1);
        for (const Range outside : {Range{part.begin, valid.begin}, Range{valid.end, part.end}}) {
          fill(to.from(outside.begin - columns.begin, tap * tap_spacing), {outside.size(), group_channels_}, padding);
        }
      }
    };
    if (along.dilation != 1 || row.stride != group_channels_) return copy_tap_by_tap(columns);

    const Range whole = geometry_.columns_inside(columns, 0, along.size - 1);  // Where the taps are one contiguous run.
    copy_tap_by_tap({columns.begin, whole.begin});
    copy_taps(whole, 0, along.size);
    copy_tap_by_tap({whole.end, columns.end});
  }

  bool reads_planes_;
  int64_t groups_;
  int64_t group_channels_;
  int64_t element_size_;
  // A patch is made of runs of neighbouring inputs. Runs of codes are padded to whole words, whose weights are zero.
  int64_t run_length_;
  int64_t run_spacing_;
  Panels panels_;
  int64_t block_rows_;
  int64_t scratch_floats_;
  Fetch fetch_ = Fetch::kPatches;
  // For kRuns: the most pixels that are padded at once, the size of the padded copy, and where a pixel's runs
  // start.
  int64_t piece_ = 0;
  int64_t padded_row_ = 0;
  int64_t padded_rows_ = 0;
  std::vector<int64_t> runs_;
};

}  // namespace

std::unique_ptr<StripLayer> make_product_layer(const Target& target, const Stage& stage, const Geometry& geometry) {
  return std::make_unique<ProductLayer>(target, stage, geometry);
}

}  // namespace runnel::cpu

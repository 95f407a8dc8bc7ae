// Depthwise convolution and max pooling of codes.
#include <algorithm>
#include <cstring>

#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

/// The input rows under an output row are interleaved four at a time, so that a word holds a column of the window for
/// one channel. What remains is a product in which each column has inputs of its own, and the padding is in place.
class DepthwiseCodeLayer final : public StripLayer {
 public:
  DepthwiseCodeLayer(const Target& target, const Stage& stage, const Geometry& geometry)
      : StripLayer(target, geometry),
        along_(geometry.window[kColumns]),
        quartets_(ceil_div(geometry.window_rows(), kQuartet)),
        pixel_bytes_(geometry.channels * kQuartet),
        panels_(target, stage.weight_parts * quartets_ * along_.size * kQuartet, geometry.channels, stage.form) {
    constexpr int64_t kNearBytes = 24 << 10;
    constexpr int64_t kLeastPiece = 16;
    const int64_t width = geometry.output[kColumns];
    const int64_t fitting = std::max(kLeastPiece, kNearBytes / (pixel_bytes_ * quartets_ * along_.stride));
    piece_ = ceil_div(width, ceil_div(width, fitting));
    span_ = (piece_ - 1) * along_.stride + along_.span();
    quartet_bytes_ = round_up(span_ * pixel_bytes_, kCacheLine);
    nanoseconds_ = estimate_nanoseconds();
    for (int64_t step = 0; step < panels_.words(); ++step) {
      runs_.push_back(step / along_.size % quartets_ * quartet_bytes_ +
                      step % along_.size * along_.dilation * pixel_bytes_);
    }
  }

  std::string kernel() const override { return "int8 depthwise"; }

  double estimate_nanoseconds() const {
    const auto elements = static_cast<double>(geometry_.output_pixels() * panels_.padded_columns());
    return target_.pass_nanoseconds(elements * static_cast<double>(panels_.words() + 6) / 6);
  }

  /// The words, which the last vector may read past, then a row of padding.
  int64_t scratch_floats() const override {
    return ceil_div(quartets_ * quartet_bytes_ + span_ * geometry_.channels + kCacheLine, sizeof(float));
  }

  int64_t weight_floats() const override { return panels_.size(); }

  void compute(const LayerData& data, Range pixels, float* scratch) const override {
    auto* words = reinterpret_cast<uint8_t*>(scratch);
    geometry_.for_each_row(pixels, [&](int64_t row, Range columns, int64_t done) {
      for (int64_t first = columns.begin; first < columns.end; first += piece_) {
        const Range piece{first, std::min(first + piece_, columns.end)};
        interleave(data, row, piece, words);
        const Product product{.a = CodeRows{words, along_.stride * pixel_bytes_},
                              .rows = piece.size(),
                              .packed = data.weights,
                              .panels = panels_,
                              .c = data.output.row(row).from(first),
                              .runs = runs_};
        multiply(target_, product, panels_.all(), data.steps.from(pixels.begin + done + first - columns.begin, 0));
      }
    });
  }

 private:
  static constexpr int64_t kQuartet = 4;

  void interleave(const LayerData& data, int64_t output_row, Range columns, uint8_t* words) const {
    const uint8_t zero_point = data.padding(output_row);
    const int64_t channels = geometry_.channels;
    const auto [wanted, present] = geometry_.columns_under(columns);
    const int64_t before = present.begin - wanted.begin;
    const CodeRows padding{words + quartets_ * quartet_bytes_, channels};
    bool has_padding = false;
    std::array<ConstCodeRows, kQuartet> rows{};
    geometry_.for_each_window_row(output_row, [&](int64_t window_row, int64_t input_row) {
      const bool is_inside = input_row >= 0 && !present.empty();
      if (!is_inside && !std::exchange(has_padding, true)) {
        std::memset(padding.data, zero_point, present.size() * channels);
      }
      const int64_t place = window_row % kQuartet;
      rows[place] = is_inside ? data.input.row(input_row).as<uint8_t>().from(present.begin) : padding;
      if (place + 1 < kQuartet && window_row + 1 < geometry_.window_rows()) return;
      // Places that the window does not fill have weights of zero, and take any row.
      std::fill(rows.begin() + place + 1, rows.end(), rows[0]);

      const CodeRows to{words + window_row / kQuartet * quartet_bytes_, pixel_bytes_};
      std::fill(to.data, to.row(before), zero_point);
      std::fill(to.row(before + present.size()), to.row(wanted.size()), zero_point);
      const int64_t together = data.input.pixels.stride == channels ? present.size() : 1;
      for (int64_t i = 0; i < present.size(); i += together) {
        target_.kernels.interleave_codes({rows[0].row(i), rows[1].row(i), rows[2].row(i), rows[3].row(i)},
                                         to.row(before + i), together * channels);
      }
    });
  }

  WindowAxis along_;
  int64_t quartets_;
  int64_t pixel_bytes_;
  Panels panels_;
  int64_t piece_;  // The most output pixels that are done at once, and the input pixels under them.
  int64_t span_;
  int64_t quartet_bytes_;
  std::vector<int64_t> runs_;
};

class MaxPoolCodeLayer final : public StripLayer {
 public:
  MaxPoolCodeLayer(const Target& target, const Geometry& geometry) : StripLayer(target, geometry) {
    nanoseconds_ = estimate_nanoseconds();
  }

  std::string kernel() const override { return "int8 pool"; }

  double estimate_nanoseconds() const {
    const int64_t words = ceil_div(geometry_.channels, 4) + target_.kernels.lanes;
    return target_.pass_nanoseconds(static_cast<double>(geometry_.output_pixels() * geometry_.taps() * words) / 3);
  }

  int64_t scratch_floats() const override { return 0; }
  int64_t weight_floats() const override { return 0; }

  void compute(const LayerData& data, Range pixels, float* /*scratch*/) const override {
    const WindowAxis& along = geometry_.window[kColumns];
    geometry_.for_each_row(pixels, [&](int64_t row, Range columns, int64_t /*done*/) {
      const CodeRows output = data.output.row(row).as<uint8_t>();
      fill(output.from(columns.begin), {columns.size(), geometry_.channels}, 0);
      geometry_.for_each_window_row(row, [&](int64_t /*window_row*/, int64_t input_row) {
        for (int64_t tap = 0; tap < along.size && input_row >= 0; ++tap) {
          const CodeRows input = data.input.row(input_row).as<uint8_t>();
          const Range valid = geometry_.columns_inside(columns, tap, tap);
          if (valid.empty()) continue;
          target_.kernels.maximize_codes({input.row(along.position(valid.begin, tap)), input.stride * along.stride},
                                         output.from(valid.begin), {valid.size(), geometry_.channels});
        }
      });
    });
  }
};

}  // namespace

std::unique_ptr<StripLayer> make_code_window_layer(const Target& target, const Stage& stage, const Geometry& geometry) {
  if (stage.kind == Stage::Kind::kPool) return std::make_unique<MaxPoolCodeLayer>(target, geometry);
  return std::make_unique<DepthwiseCodeLayer>(target, stage, geometry);
}

}  // namespace runnel::cpu

#include "cpu/depth_first.h"

#include <algorithm>

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

/// Floats start on whole vectors. Codes are read a row at a time, and so have no gaps.
int64_t pixel_stride(const Geometry& geometry) {
  return round_up(geometry.channels, geometry.result_size == 1 ? 1 : 8);
}

int64_t row_floats(const Geometry& geometry) {
  return floats_for(geometry.output[kColumns] * pixel_stride(geometry), geometry.result_size);
}

}  // namespace

DepthFirst::DepthFirst(const Target& target, std::vector<const StripLayer*> layers, const RunContext& run)
    : layers_(std::move(layers)), ring_rows_(layers_.size() - 1), ring_offsets_(layers_.size() - 1) {
  const Geometry& last = layers_.back()->geometry();
  double nanoseconds = 0;
  int64_t inner_floats = 0;
  int64_t weight_floats = 0;
  for (const StripLayer* layer : layers_) {
    nanoseconds += layer->nanoseconds();
    weight_floats += layer->weight_floats();
    if (layer != layers_.back()) inner_floats += layer->geometry().output_rows() * row_floats(layer->geometry());
    scratch_floats_ = std::max(scratch_floats_, round_up(layer->scratch_floats(), 16));
  }
  threads_ = Layer::threads_for(nanoseconds, run);
  bands_ = std::min<int64_t>(threads_, last.output_rows());

  constexpr int64_t kLeastPixels = 48;  // For a product to use its weights well.
  constexpr int64_t kRowPair = 2;       // The depthwise kernels are much slower on a lone row.
  const int64_t fitting = target.cache_floats / 8 * last.output_rows() / inner_floats;
  const int64_t wanted = std::max(fitting, ceil_div(kLeastPixels, last.output[kColumns]));
  strip_rows_ = std::min(std::max(wanted / kRowPair, int64_t{1}) * kRowPair, last.output[kRows]);

  int64_t rows = strip_rows_;
  double repeated_nanoseconds = 0;
  for (size_t i = layers_.size() - 1; i-- > 0;) {
    const Geometry& made = layers_[i]->geometry();
    const WindowAxis& window = layers_[i + 1]->geometry().window[kRows];
    rows = ring_rows_[i] = (rows - 1) * window.stride + window.span();
    ring_offsets_[i] = scratch_floats_;
    scratch_floats_ += round_up(rows * row_floats(made), 16);
    const int64_t shared_rows = std::max<int64_t>(window.span() - window.stride, 0) * (bands_ - 1);
    repeated_nanoseconds +=
        layers_[i]->nanoseconds() * static_cast<double>(shared_rows) / static_cast<double>(made.output_rows());
  }

  constexpr double kMostWaste = 0.2;
  const auto uneven =
      static_cast<double>(ceil_div(last.output_rows(), bands_) * threads_) / static_cast<double>(last.output_rows()) -
      1;
  // Images that threads share would pass from one core's cache to another's, however small they are.
  const bool saves_traffic = inner_floats > target.cache_floats / 2 || threads_ > 1;
  pays_ = saves_traffic && last.output_pixels() > 1 && weight_floats < target.cache_floats * 3 / 8 &&
          repeated_nanoseconds / nanoseconds + uneven < kMostWaste;
}

void DepthFirst::run(std::span<const LayerData> data, RunContext& run) const {
  const int bands = std::min(static_cast<int>(bands_), run.threads());
  parallel_for(bands, bands, [&](int64_t band, int seat) {
    run_band(data, part_of(layers_.back()->geometry().output_rows(), bands, band),
             run.scratch<float>(seat, scratch_floats_));
  });
}

void DepthFirst::run_band(std::span<const LayerData> data, Range band, float* scratch) const {
  const size_t last = layers_.size() - 1;
  std::array<LayerData, Chain::kMostStages> own{};
  std::ranges::copy(data, own.begin());
  for (size_t i = 0; i < last; ++i) {
    const Geometry& made = layers_[i]->geometry();
    own[i].output = {
        {scratch + ring_offsets_[i], pixel_stride(made), made.result_size}, made.output[kColumns], 0, ring_rows_[i]};
  }

  const int64_t height = layers_.back()->geometry().output[kRows];
  std::array<int64_t, Chain::kMostStages> done{};
  std::array<Range, Chain::kMostStages> needed{};
  for (int64_t row = band.begin; row < band.end; row = needed[last].end) {
    needed[last] = {row, std::min({row + strip_rows_, band.end, (row / height + 1) * height})};
    for (size_t i = last; i-- > 0;) {
      needed[i] = needed[i + 1].empty() ? Range{} : layers_[i + 1]->geometry().rows_needed(needed[i + 1]);
    }
    for (size_t i = 0; i <= last; ++i) {
      Image& output = own[i].output;
      // With no rows to keep, the ring starts afresh, so that a pointwise layer finds its input in one piece.
      if (i < last && done[i] <= needed[i].begin) output.first_row = needed[i].begin;
      if (i > 0) own[i].input = own[i - 1].output;
      for (int64_t first = std::max(done[i], needed[i].begin); first < needed[i].end; first = done[i]) {
        const int64_t before_wrap = output.ring_rows - (first - output.first_row) % output.ring_rows;
        done[i] = first + std::min(needed[i].end - first, before_wrap);
        layers_[i]->compute(own[i], {first * output.width, done[i] * output.width}, scratch);
      }
    }
  }
}

}  // namespace runnel::cpu

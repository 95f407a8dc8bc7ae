#include "ops/sample.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/conv.h"

namespace runnel {
namespace {

/// A position and how much it counts.
struct Tap {
  int64_t position;
  double weight;
};

using Taps = std::vector<Tap>;

/// Reads the pixels of a channels-last tensor one at a time, since a run may need only a few.
class PixelReader {
 public:
  explicit PixelReader(const Tensor& image) : image_(image), channels_(image.dim(-1)) {}

  std::span<const double> operator()(int64_t pixel) {
    load_elements<double>(image_.dtype(), image_.data() + pixel * channels_.size() * element_size(image_.dtype()), 1,
                          channels_);
    return channels_;
  }

  void add_to(std::span<double> sums, const Tap& tap) {
    const auto add = [&, weight = tap.weight](const auto* values) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * values[i];
    };
    const bool is_float32 = image_.dtype() == DType::kFloat32;
    is_float32 ? add(image_.data<float>() + tap.position * sums.size()) : add((*this)(tap.position).data());
  }

 private:
  const Tensor& image_;
  std::vector<double> channels_;
};

void store_pixel(std::span<const double> values, const Tensor& image, int64_t pixel) {
  store_elements(values, image.dtype(), image.data() + pixel * values.size() * element_size(image.dtype()));
}

double mirrored(double x, double low, double high) {
  if (high == low) return low;
  return low + std::abs(std::remainder(x - low, 2 * (high - low)));
}

/// Refines taps on the earlier axes by one more.
void add_axis(const Sample& op, double coordinate, int64_t size, const Taps& outer, Taps& taps) {
  const Resize filter{.axes = {}, .mode = op.mode};
  const bool is_nearest = op.mode == Resize::Mode::kNearest;
  const int count = is_nearest ? 1 : (op.mode == Resize::Mode::kLinear ? 2 : 4);
  const double first = is_nearest ? std::nearbyint(coordinate) : std::floor(coordinate) - (count == 4 ? 1 : 0);
  taps.clear();
  for (int i = 0; i < count; ++i) {
    const std::optional<int64_t> pixel = op.pixel_at(first + i, size);
    if (!pixel) continue;
    const double weight = is_nearest ? 1 : filter.weight_at(std::abs(first + i - coordinate));
    for (const Tap& tap : outer) taps.push_back({tap.position * size + *pixel, tap.weight * weight});
  }
}

/// One axis of a region, cut into bins.
struct RegionAxis {
  std::vector<Taps> bins;
  /// In each bin, counting those that miss the image.
  double samples = 1;
};

RegionAxis sampled_bins(const PoolRegions& op, double start, double end, int64_t count, int64_t size) {
  // In float32, which decides how many samples the frameworks that train these models take.
  const auto length = static_cast<float>(op.at_least_a_pixel ? std::max(end - start, 1.0) : end - start);
  const double step = length / static_cast<float>(count);
  RegionAxis axis{std::vector<Taps>(count), op.samples > 0 ? static_cast<double>(op.samples) : std::ceil(step)};
  constexpr double kMostSamples = 1 << 16;
  require(axis.samples <= kMostSamples, "a region from {} to {} is too large to sample", start, end);
  const auto last = static_cast<double>(size - 1);
  for (int64_t bin = 0; bin < count && size > 0; ++bin) {
    for (int sample = 0; sample < axis.samples; ++sample) {
      const double at = start + (static_cast<double>(bin) + (sample + 0.5) / axis.samples) * step;
      const bool is_near = at >= -1 && at <= last + 1;
      const double inside = is_near ? std::clamp(at, 0.0, last) : 0;
      const auto low = static_cast<int64_t>(inside);
      const double fraction = inside - std::floor(inside);
      axis.bins[bin].push_back({low, is_near ? 1 - fraction : 0});
      axis.bins[bin].push_back({std::min(low + 1, size - 1), fraction});
    }
  }
  return axis;
}

RegionAxis whole_pixel_bins(double start, double end, int64_t count, int64_t size) {
  const double first = std::round(start);
  const float step = static_cast<float>(std::max(std::round(end) - first + 1, 1.0)) / static_cast<float>(count);
  const auto bounded = [&](float offset) {
    return static_cast<int64_t>(std::fmin(std::fmax(first + offset, 0), static_cast<double>(size)));
  };
  RegionAxis axis{std::vector<Taps>(count)};
  for (int64_t bin = 0; bin < count; ++bin) {
    const int64_t stop = bounded(std::ceil(static_cast<float>(bin + 1) * step));
    for (int64_t at = bounded(std::floor(static_cast<float>(bin) * step)); at < stop; ++at) {
      axis.bins[bin].push_back({at, 1});
    }
  }
  return axis;
}

/// Joins the taps on one position, which for a mean saves most of the reads.
void merge_taps(Taps& taps) {
  std::ranges::sort(taps, {}, &Tap::position);
  Taps merged;
  for (const Tap& tap : taps) {
    if (merged.empty() || merged.back().position != tap.position) merged.push_back({tap.position, 0});
    merged.back().weight += tap.weight;
  }
  taps = std::move(merged);
}

RegionAxis region_axis(const PoolRegions& op, double start, double end, int64_t count, int64_t size) {
  if (op.kind == PoolRegions::Kind::kMaxOfPixels) return whole_pixel_bins(start, end, count, size);
  RegionAxis axis = sampled_bins(op, start, end, count, size);
  if (op.kind == PoolRegions::Kind::kMeanOfSamples) std::ranges::for_each(axis.bins, merge_taps);
  return axis;
}

void pool_region(const PoolRegions& op, const EvalContext& c, int64_t region, const double* corners, int64_t item) {
  const Tensor& image = c.input(0);
  require(item >= 0 && item < image.dim(0), "there is no image {} in a batch of {}", item, image.dim(0));
  const RegionAxis rows = region_axis(op, corners[1], corners[3], op.height, image.dim(1));
  const RegionAxis columns = region_axis(op, corners[0], corners[2], op.width, image.dim(2));
  const bool is_mean = op.kind == PoolRegions::Kind::kMeanOfSamples;
  PixelReader read(image);
  std::vector<double> totals(image.dim(3));
  for (int64_t bin = 0; bin < op.height * op.width; ++bin) {
    const Taps& down = rows.bins[bin / op.width];
    const Taps& across = columns.bins[bin % op.width];
    std::ranges::fill(totals, is_mean || down.empty() || across.empty() ? 0 : -HUGE_VAL);
    for (const Tap& row : down) {
      for (const Tap& column : across) {
        const int64_t pixel = (item * image.dim(1) + row.position) * image.dim(2) + column.position;
        const double weight = row.weight * column.weight / (is_mean ? rows.samples * columns.samples : 1);
        if (is_mean) {
          read.add_to(totals, {pixel, weight});
        } else {
          std::ranges::transform(totals, read(pixel), totals.begin(),
                                 [&](double best, double x) { return std::max(best, weight * x); });
        }
      }
    }
    store_pixel(totals, c.output(), region * op.height * op.width + bin);
  }
}

}  // namespace

std::optional<int64_t> Sample::pixel_at(double at, int64_t size) const {
  using enum Sample::Outside;
  const auto last = static_cast<double>(size - 1);
  if (outside == kEdge) at = std::min(std::max(at, 0.0), last);
  if (outside == kMirrorAtEdges) at = mirrored(at, -0.5, last + 0.5);
  if (outside == kMirrorAtCentres) at = mirrored(at, 0, last);
  return at >= 0 && at <= last ? std::optional(static_cast<int64_t>(at)) : std::nullopt;
}

Type Sample::infer(const InferContext& c) const {
  const Type& image = c.tensor(0, kNumbersOrBools);
  const Type& points = c.tensor(1, kFloats);
  c.expect_rank_at_least(0, 3);
  c.expect_rank(1, 3);
  c.expect_dim(1, 0, image.dim(0));
  c.expect_dim(1, 2, image.rank() - 2);
  return Type::tensor(image.dtype, {image.dim(0), points.dim(1), image.dim(-1)});
}

void Sample::eval(const EvalContext& c) const {
  const Tensor& y = c.output();
  if (y.size() == 0) return;
  const Shape sizes = spatial_shape(c.input(0).shape());
  const std::vector<double> coordinates = widen<double>(c.input(1));
  c.run().for_ranges(y.dim(0) * y.dim(1), 50 + 4.0 * static_cast<double>(y.dim(2)), [&](Range points, int /*seat*/) {
    PixelReader read(c.input(0));
    std::vector<double> sums(y.dim(2));
    Taps taps;
    Taps outer;
    for (int64_t point = points.begin; point < points.end; ++point) {
      taps.assign(1, {point / y.dim(1), 1});
      for (int axis = 0; axis < sizes.rank(); ++axis) {
        std::swap(outer, taps);
        add_axis(*this, coordinates[point * sizes.rank() + axis], sizes[axis], outer, taps);
      }
      std::ranges::fill(sums, 0);
      for (const Tap& tap : taps) read.add_to(sums, tap);
      store_pixel(sums, y, point);
    }
  });
}

Type PoolRegions::infer(const InferContext& c) const {
  const Type& image = c.tensor(0, kFloats);
  const Type& corners = c.tensor(1, kFloats);
  c.tensor(2, kIndices);
  c.expect_rank(0, 4);
  c.expect_rank(1, 2);
  c.expect_rank(2, 1);
  c.expect_dim(1, 1, 4);
  c.expect_dim(2, 0, corners.dim(0));
  require(height >= 1 && width >= 1 && samples >= 0, "cannot make {} by {} bins of {} samples", height, width, samples);
  return Type::tensor(image.dtype, {corners.dim(0), height, width, image.dim(3)});
}

void PoolRegions::eval(const EvalContext& c) const {
  const Tensor& y = c.output();
  if (y.size() == 0) return;
  const std::vector<double> corners = widen<double>(c.input(1));
  const std::vector<int64_t> items = widen<int64_t>(c.input(2));
  const int64_t region_size = y.size() / y.dim(0);
  c.run().for_ranges(y.dim(0), 10.0 * static_cast<double>(region_size), [&](Range regions, int /*seat*/) {
    for (int64_t i = regions.begin; i < regions.end; ++i) pool_region(*this, c, i, &corners[4 * i], items[i]);
  });
}

}  // namespace runnel

#include "ops/conv.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/elements.h"
#include "ops/matmul.h"

namespace runnel {
namespace {

/// Visits pixels of `grid` with the pixels of `image` that the window there covers, counted across the batch.
using PixelVisitor = FunctionRef<void(int64_t pixel, const Shape& position, std::span<const int64_t> taps)>;

void for_each_window(const Window& window, const Shape& image, const Shape& grid, Range pixels, PixelVisitor visit) {
  const Shape positions = spatial_shape(grid);
  const Strides strides = dense_strides(positions);
  const int64_t grid_pixels = positions.count();
  const int64_t image_pixels = spatial_shape(image).count();
  std::vector<int64_t> taps;
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    Shape position = positions;
    for (int axis = 0; axis < positions.rank(); ++axis) position[axis] = pixel / strides[axis] % positions[axis];
    find_taps(window, image, position, taps);
    for (int64_t& tap : taps) tap += tap < 0 ? 0 : pixel / grid_pixels * image_pixels;
    visit(pixel, position, taps);
  }
}

int64_t pixel_count(const Tensor& image) { return image.shape().slice(0, image.rank() - 1).count(); }

}  // namespace

std::string Conv::describe() const {
  return groups == 1 ? to_string(window) : fmt::format("{}, {} groups", to_string(window), groups);
}

Type Conv::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kNumbers);
  const Type& filters = c.tensor_like(1, 0);
  c.expect_rank(1, static_cast<int>(window.size()) + 2);
  const Dims shape = windowed_shape(window, x.shape, filters.dim(0));
  require(groups >= 1 && (!filters.dim(0).is_constant() || filters.dim(0).value() % groups == 0),
          "{} filters do not make {} groups", filters.dim(0), groups);
  require(!differ(x.dim(-1), filters.dim(-1) * groups), "the filters take {} channels, but the input has {}",
          filters.dim(-1) * groups, x.dim(-1));
  for (int axis = 0; axis < std::ssize(window); ++axis) c.expect_dim(1, axis + 1, window[axis].size);
  return Type::tensor(x.dtype, shape);
}

// Integers are summed in double too, which is exact for the 8- and 16-bit values that models convolve.
void Conv::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  Tensor& y = c.output();
  if (y.size() == 0) return;
  const std::vector<double> image = widen<double>(x);
  const std::vector<double> filters = widen<double>(c.input(1));
  const int64_t count = y.dim(-1);
  const int64_t channels = c.input(1).dim(-1);
  const int64_t filter_size = std::ssize(filters) / count;
  const Window sliding = resolved(window, x.shape());

  std::vector<double> sums(y.size());
  const auto convolve = [&](int64_t pixel, const Shape& /*position*/, std::span<const int64_t> taps) {
    for (int64_t filter = 0; filter < count; ++filter) {
      const int64_t first_channel = filter / (count / groups) * channels;
      for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
        if (taps[tap] < 0) continue;
        sums[pixel * count + filter] += dot(image.data() + taps[tap] * x.dim(-1) + first_channel,
                                            filters.data() + filter * filter_size + tap * channels, channels);
      }
    }
  };
  c.run().for_ranges(pixel_count(y), static_cast<double>(filters.size()), [&](Range pixels, int /*seat*/) {
    for_each_window(sliding, x.shape(), y.shape(), pixels, convolve);
  });
  narrow(sums, y);
}

double Conv::flops(const InferContext& c, const Shape& output) const {
  const Shape filters = shape_of(c.tensor(1).shape);
  return 2.0 * static_cast<double>(output.count()) * static_cast<double>(filters.slice(1, filters.rank()).count());
}

std::string Pool::describe() const {
  constexpr std::array kNames = {"max", "mean", "mean with padding", "sum"};
  return fmt::format("{} {}", kNames.at(static_cast<size_t>(kind)), to_string(window));
}

int64_t Pool::divisor(const WindowAxis& along, int64_t size, int64_t position) const {
  if (kind == PoolKind::kMax || kind == PoolKind::kSum) return 1;
  const Range counted = kind == PoolKind::kMean ? Range{0, size} : Range{-along.pad_before, size + along.pad_after};
  int64_t count = 0;
  for (int64_t tap = 0; tap < along.size; ++tap) {
    const int64_t at = along.position(position, tap);
    count += at >= counted.begin && at < counted.end ? 1 : 0;
  }
  return count;
}

Type Pool::infer(const InferContext& c) const {
  const Type& x = c.tensor(0, kNumbers);
  c.expect_rank_at_least(0, 2);
  return Type::tensor(x.dtype, windowed_shape(window, x.shape, x.dim(-1)));
}

void Pool::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  Tensor& y = c.output();
  const std::vector<double> image = widen<double>(x);
  const int64_t channels = x.dim(-1);
  const Window sliding = resolved(window, x.shape());

  std::vector<double> results(y.size());
  const auto pool = [&](int64_t pixel, const Shape& position, std::span<const int64_t> taps) {
    int64_t count = 1;
    for (int axis = 0; axis < position.rank(); ++axis) count *= divisor(sliding[axis], x.dim(axis + 1), position[axis]);
    for (int64_t channel = 0; channel < channels; ++channel) {
      double total = kind == PoolKind::kMax ? -HUGE_VAL : 0;
      for (const int64_t tap : taps) {
        if (tap < 0) continue;
        const double value = image[tap * channels + channel];
        if (kind != PoolKind::kMax) {
          total += value;
        } else if (value > total || std::isnan(value)) {
          total = value;
        }
      }
      results[pixel * channels + channel] = total / static_cast<double>(count);
    }
  };
  for_each_window(sliding, x.shape(), y.shape(), {0, pixel_count(y)}, pool);
  narrow(results, y);
}

Type OverlapAdd::infer(const InferContext& c) const {
  const Type& patches = c.tensor(0, kNumbers);
  c.expect_rank(0, static_cast<int>(window.size()) + 2);
  for (const WindowAxis& along : window) {
    // The checks of an ordinary window, which would refuse a negative padding.
    WindowAxis{along.size, along.stride, along.dilation, std::abs(along.pad_before)}.output_size(Dim::unknown());
  }
  Dims shape = c.integers(1);
  require(shape.size() == window.size(), "expected {} sizes, found {}", window.size(), shape.size());
  const int64_t taps = window_shape(window).count();
  shape.insert(shape.begin(), patches.dim(0));
  shape.push_back(floor_div(patches.dim(-1), taps));
  c.expect_dim(0, -1, shape.back() * taps);
  return Type::tensor(patches.dtype, shape);
}

void OverlapAdd::eval(const EvalContext& c) const {
  const Tensor& x = c.input(0);
  Tensor& y = c.output();
  const std::vector<double> patches = widen<double>(x);
  const int64_t channels = y.dim(-1);

  std::vector<double> sums(y.size());
  const auto add = [&](int64_t pixel, const Shape& /*position*/, std::span<const int64_t> taps) {
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      if (taps[tap] < 0) continue;
      for (int64_t channel = 0; channel < channels; ++channel) {
        sums[taps[tap] * channels + channel] += patches[pixel * x.dim(-1) + tap * channels + channel];
      }
    }
  };
  for_each_window(window, y.shape(), x.shape(), {0, pixel_count(x)}, add);
  narrow(sums, y);
}

}  // namespace runnel

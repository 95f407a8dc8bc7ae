#include "ops/resize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/elements.h"

namespace runnel {
namespace {

struct AxisGeometry {
  double from;
  double to;
  double scale;
  double region_start = 0;
  double region_end = 1;
};

/// Where an output position lies along the input's axis.
double source_coordinate(Resize::Mapping mapping, const AxisGeometry& axis, double position) {
  using enum Resize::Mapping;
  const double half_pixel = (position + 0.5) / axis.scale - 0.5;
  switch (mapping) {
    case kHalfPixel: return half_pixel;
    case kHalfPixelSymmetric: return half_pixel + (axis.from - axis.to / axis.scale) / 2;
    case kPytorchHalfPixel: return axis.to > 1 ? half_pixel : 0;
    case kTfHalfPixel: return (position + 0.5) / axis.scale;
    case kAlignCorners: return axis.to > 1 ? position * (axis.from - 1) / (axis.to - 1) : 0;
    case kAsymmetric: return position / axis.scale;
    case kCropAndResize: break;
  }
  const double fraction = axis.to > 1 ? position / (axis.to - 1) : 0.5;
  return (axis.region_start + fraction * (axis.region_end - axis.region_start)) * (axis.from - 1);
}

/// A coordinate that is whole or a half in exact arithmetic, and within `slack` of that, does not fall to the wrong
/// side.
double round_coordinate(Resize::Rounding rounding, double coordinate, double slack) {
  switch (rounding) {
    case Resize::Rounding::kHalfDown: return std::ceil(coordinate - 0.5 - slack);
    case Resize::Rounding::kHalfUp: return std::floor(coordinate + 0.5 + slack);
    case Resize::Rounding::kFloor: return std::floor(coordinate + slack);
    case Resize::Rounding::kCeil: break;
  }
  return std::ceil(coordinate - slack);
}

std::vector<double> resample(const std::vector<double>& values, const AxisSplit& from, const ResizeTaps& taps,
                             double extrapolation) {
  const int64_t size = std::ssize(taps.is_outside);
  std::vector<double> result(from.outer * size * from.inner);
  for (int64_t row = 0; row < from.outer * size; ++row) {
    const int64_t position = row % size;
    double* sums = result.data() + row * from.inner;
    for (int64_t tap = position * taps.count; tap < (position + 1) * taps.count; ++tap) {
      if (taps.weights[tap] == 0) continue;
      const double* source = values.data() + from.index(row / size, taps.positions[tap]);
      for (int64_t i = 0; i < from.inner; ++i) sums[i] += taps.weights[tap] * source[i];
    }
    if (taps.is_outside[position]) std::fill_n(sums, from.inner, extrapolation);
  }
  return result;
}

/// Copies rather than computes, so that it is exact for every type.
Tensor pick_nearest(const Tensor& x, int axis, const ResizeTaps& taps, double extrapolation) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(taps.positions);
  Tensor y = Tensor::empty(x.dtype(), shape);
  for (int64_t position = 0; position < shape[axis]; ++position) {
    const Tensor target = view_of(y, Layout::of(y).sliced(axis, position, 1));
    if (taps.is_outside[position]) {
      const Tensor constant = tensor_of<double>(x.dtype(), {}, {extrapolation});
      copy_elements(view_of(constant, Layout::of(constant).broadcast(target.shape())), target);
    } else {
      copy_elements(view_of(x, Layout::of(x).sliced(axis, taps.positions[position], 1)), target);
    }
  }
  return y;
}

}  // namespace

double Resize::weight_at(double distance) const {
  if (mode == Mode::kLinear) return std::max(1 - distance, 0.0);
  const double a = cubic_coefficient;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

ResizeTaps Resize::taps(int index, int64_t from, int64_t to, const Tensor* scales, const Tensor* region) const {
  if (to == 0) return {};
  require(from > 0, "cannot resize an empty axis to the size {}", to);
  AxisGeometry axis{static_cast<double>(from), static_cast<double>(to), 0};
  axis.scale = scales != nullptr ? widen<double>(*scales)[index] : axis.to / axis.from;
  require(axis.scale * axis.from >= 0.5 && std::isfinite(axis.scale), "cannot scale {} positions by {}", from,
          axis.scale);
  if (region != nullptr) {
    axis.region_start = widen<double>(*region)[index];
    axis.region_end = widen<double>(*region)[axes.size() + index];
  }

  const double squeeze = antialias ? std::min(axis.scale, 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((mode == Mode::kCubic ? 2 : 1) / squeeze));
  const double slack = scales != nullptr ? axis.from * 0x1p-24 : 1e-9;  // A scale such as 0.7 was rounded to float32.
  ResizeTaps taps;
  taps.count = mode == Mode::kNearest ? 1 : 2 * reach;
  // The tables may be built before there is an output, so they answer to the memory limit themselves.
  const auto counted = allocate(checked_multiply(checked_multiply(to, taps.count), sizeof(int64_t) + sizeof(double)));
  for (int64_t position = 0; position < to; ++position) {
    double coordinate = source_coordinate(mapping, axis, static_cast<double>(position));
    taps.is_outside.push_back(mapping == Mapping::kCropAndResize && !(coordinate >= 0 && coordinate <= axis.from - 1));
    if (taps.is_outside.back()) coordinate = 0;
    const double first = mode == Mode::kNearest ? round_coordinate(rounding, coordinate, slack)
                                                : std::floor(coordinate) - static_cast<double>(reach - 1);
    double total = 0;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const double at = first + static_cast<double>(tap);
      const double inside = std::clamp(at, 0.0, axis.from - 1);
      double weight = 1;
      if (mode != Mode::kNearest) {
        weight = exclude_outside && at != inside ? 0 : weight_at(std::abs(at - coordinate) * squeeze);
      }
      taps.positions.push_back(static_cast<int64_t>(inside));
      taps.weights.push_back(weight);
      total += weight;
    }
    for (double& weight : std::span(taps.weights).last(taps.count)) weight /= total;
  }
  return taps;
}

std::string Resize::describe() const {
  constexpr std::array kNames = {"nearest", "linear", "cubic"};
  return fmt::format("{} over {}", kNames.at(static_cast<size_t>(mode)), join(axes));
}

Type Resize::infer(const InferContext& c) const {
  Type result = c.tensor(0, mode == Mode::kNearest ? kAnyType : kNumbers).plain();
  checked_axes(axes, result.rank());
  const Dims sizes = c.integers(1);
  require(sizes.size() == axes.size(), "expected {} sizes, found {}", axes.size(), sizes.size());
  for (const int input : {2, 3}) {
    if (!c.has(input)) continue;
    c.tensor(input, kFloats);
    c.expect_rank(input, 1);
    c.expect_dim(input, 0, std::ssize(axes) * (input - 1));
  }
  for (size_t i = 0; i < axes.size(); ++i) result.shape[axes[i]] = sizes[i];
  return result;
}

void Resize::eval(const EvalContext& c) const {
  Tensor& y = c.output();
  if (y.size() == 0) return;
  Tensor picked = c.input(0);
  std::vector<double> values = mode == Mode::kNearest ? std::vector<double>() : widen<double>(picked);
  Shape shape = picked.shape();
  for (int index = 0; index < std::ssize(axes); ++index) {
    const int axis = axes[index];
    const ResizeTaps along =
        taps(index, shape[axis], y.dim(axis), c.has(2) ? &c.input(2) : nullptr, c.has(3) ? &c.input(3) : nullptr);
    if (mode == Mode::kNearest) {
      picked = pick_nearest(picked, axis, along, extrapolation);
    } else {
      values = resample(values, AxisSplit(shape, axis), along, extrapolation);
    }
    shape[axis] = y.dim(axis);
  }
  mode == Mode::kNearest ? copy_elements(picked, y) : narrow(values, y);
}

}  // namespace runnel

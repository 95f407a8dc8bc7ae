#include "runnel/quantization.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"
#include "base/strided.h"

namespace runnel {
namespace {

/// Replaces each element by `formula(element, scale, zero point)`.
template <class Formula>
Tensor map_elements(const TensorInfo& info, const Tensor& from, DType to, const Formula& formula) {
  const auto& [scales, zero_points, axis] = info.quantization;
  require(is_number(from.dtype()) && is_number(to), "cannot convert {} for \"{}\", which is {}", from, info.name, info);
  require(scales.size() == zero_points.size(), "there are {} scales but {} zero points", scales.size(),
          zero_points.size());
  int64_t run_length = 1;
  if (scales.size() > 1) {
    require(axis >= 0 && axis < from.rank() && from.dim(axis) == std::ssize(scales),
            "\"{}\" has {} scales along axis {}, which does not suit {}", info.name, scales.size(), axis, from);
    run_length = AxisSplit(from.shape(), axis).inner;
  }
  std::vector<double> elements = widen<double>(from);
  for (size_t i = 0; i < elements.size() && !scales.empty(); ++i) {
    const size_t channel = i / run_length % scales.size();
    elements[i] = formula(elements[i], scales[channel], static_cast<double>(zero_points[channel]));
  }
  return tensor_of(to, from.shape(), elements);
}

}  // namespace

Tensor quantize(const TensorInfo& info, const Tensor& numbers) {
  require(is_float(info.dtype) || !info.quantization.scale.empty(), "\"{}\" is {} and states no scale", info.name,
          info);
  const IntegerLimits codes = limits_of(info.dtype);
  return map_elements(info, numbers, info.dtype, [&](double number, float scale, double zero_point) {
    require(!std::isnan(number), "\"{}\" has no code for NaN", info.name);
    return std::clamp(std::rint(static_cast<float>(number) / scale) + zero_point, codes.lowest, codes.highest);
  });
}

Tensor dequantize(const TensorInfo& info, const Tensor& codes) {
  return map_elements(info, codes, DType::kFloat32,
                      [](double code, float scale, double zero_point) { return (code - zero_point) * scale; });
}

}  // namespace runnel

#include "cpu/layer.h"

namespace runnel::cpu {

Geometry::Geometry(const Stage& stage, const Shape& input_shape)
    : input_channels(input_shape.back()), output_shape(shape_of(stage.output_shape(dims_of(input_shape)))) {
  channels = output_shape.back();
  if (stage.window.empty()) {
    input[kColumns] = output[kColumns] = input_shape.slice(0, input_shape.rank() - 1).count();
    return;
  }
  batch = input_shape[0];
  const auto count = static_cast<int>(stage.window.size());
  for (int axis = 0; axis < count; ++axis) {
    const int own = 3 - count + axis;
    input[own] = input_shape[axis + 1];
    output[own] = output_shape[axis + 1];
    window[own] = stage.window[axis].resolved(input[own]);
  }
}

Range Geometry::rows_needed(Range rows) const {
  const auto input_row = [&](int64_t row, int64_t offset) {
    const int64_t within = window[kRows].position(row % output[kRows], 0) + offset;
    return row / output[kRows] * input[kRows] + std::clamp<int64_t>(within, 0, input[kRows]);
  };
  return {input_row(rows.begin, 0), input_row(rows.end - 1, window[kRows].span())};
}

}  // namespace runnel::cpu

#include "cpu/layer.h"

#include <cstring>

namespace runnel::cpu {

Geometry::Geometry(const Stage& stage, const Shape& input_shape)
    : input_channels(input_shape.back()),
      output_shape(shape_of(stage.output_shape(dims_of(input_shape)))),
      result_size(static_cast<int64_t>(element_size(stage.encoding.dtype))) {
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

std::pair<Range, Range> Geometry::columns_under(Range columns) const {
  const WindowAxis& along = window[kColumns];
  const Range wanted{along.position(columns.begin, 0), along.position(columns.end - 1, along.size - 1) + 1};
  const int64_t begin = std::clamp<int64_t>(0, wanted.begin, wanted.end);
  return {wanted, {begin, std::clamp(input[kColumns], begin, wanted.end)}};
}

Range Geometry::columns_inside(Range columns, int64_t first, int64_t last) const {
  const WindowAxis& along = window[kColumns];
  const int64_t begin = std::clamp(-floor_div(along.position(0, first), along.stride), columns.begin, columns.end);
  const int64_t end = floor_div(input[kColumns] - 1 - along.position(0, last), along.stride) + 1;
  return {begin, std::clamp(end, begin, columns.end)};
}

void fill(AnyRows rows, Extent extent, uint8_t byte) {
  extent = extent.merged_for(rows);
  for (int64_t row = 0; row < extent.rows; ++row) std::memset(rows.row(row), byte, extent.columns * rows.element_size);
}

void StripLayer::run(const LayerData& data, RunContext& run) const {
  if (threads_for(nanoseconds(), run) > 1) return run_on_threads(data, run);
  compute(data, {0, geometry_.output_pixels()}, run.scratch<float>(0, scratch_floats()));
}

void StripLayer::run_on_threads(const LayerData& data, RunContext& run) const {
  constexpr int64_t kPartsPerThread = 4;  // Lets the others make up for a thread that is held back.
  constexpr int64_t kLeastRows = 4;
  const int64_t width = geometry_.output[Geometry::kColumns];
  const int64_t grain = geometry_.output_rows() >= run.threads() ? width : std::min<int64_t>(width, 56);
  const int64_t grains = ceil_div(geometry_.output_pixels(), grain);
  const int threads = threads_for(nanoseconds(), run);
  const int64_t parts =
      std::min(grains, threads * std::clamp<int64_t>(grains / threads / kLeastRows, 1, kPartsPerThread));
  parallel_for(parts, threads, [&](int64_t index, int seat) {
    const Range part = part_of(grains, parts, index);
    const Range pixels{part.begin * grain, std::min(part.end * grain, geometry_.output_pixels())};
    compute(data, pixels, run.scratch<float>(seat, scratch_floats()));
  });
}

}  // namespace runnel::cpu

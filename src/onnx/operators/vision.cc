// Operators on pictures, sampling grids and boxes.
#include <algorithm>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/decode_image.h"
#include "ops/matmul.h"
#include "ops/sample.h"
#include "ops/suppress.h"

namespace runnel::onnx {
namespace {

Wire lower_image_decoder(const Call& call) {
  enum class Format : uint8_t { kRgb, kBgr, kGrey };
  const Wire rgb = emit(DecodeImage{}, {call.input(0)});
  switch (call.choice<Format>("pixel_format",
                              {{"RGB", Format::kRgb}, {"BGR", Format::kBgr}, {"Grayscale", Format::kGrey}})) {
    case Format::kRgb: return rgb;
    case Format::kBgr: return reversed(rgb, 2);
    case Format::kGrey: break;
  }
  // The luma of ITU-R BT.601, in sixteen-bit fixed point.
  const Wire luma = sum(as_int64(rgb) * integer_list(call.graph(), {19595, 38470, 7471}), {2});
  return cast_like((luma + 32768) / 65536, rgb);
}

Wire lower_affine_grid(const Call& call) {
  Graph& graph = call.graph();
  const Wire theta = call.input(0);
  expect_rank(theta, 3, "theta");
  const Dims size = call.sizes(1);
  require(size.size() > 2, "the size must have spatial axes");
  const Dims grid(size.begin() + 2, size.end());
  const int rank = static_cast<int>(grid.size());
  Wires coordinates;  // From -1 to 1, the last axis first.
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Wire steps = cast_like(along(iota(graph, grid[axis]), axis, rank), theta);
    const Wire coordinate = call.flag("align_corners") ? steps * 2 / size_like(steps, max(grid[axis] - 1, 1)) - 1
                                                       : (steps * 2 + 1) / size_like(steps, grid[axis]) - 1;
    coordinates.push_back(flatten(broadcast_to(coordinate, grid)));
  }
  const Wire points = matmul(pad_axis(stack(coordinates, 1), 1, 0, 1, 1), swap_axes(theta, 1, 2));
  return split_axis(points, 1, grid);
}

Wire lower_grid_sample(const Call& call) {
  using enum Resize::Mode;
  using enum Sample::Outside;
  const Wire x = call.input(0);
  const Wire grid = widened(call.input(1));
  expect_rank_at_least(x, 3, "the input");
  expect_rank(grid, x.rank(), "the grid");
  const bool aligns = call.flag("align_corners");
  const Sample op{
      call.choice<Resize::Mode>(
          "mode",
          {{"linear", kLinear}, {"bilinear", kLinear}, {"nearest", kNearest}, {"cubic", kCubic}, {"bicubic", kCubic}}),
      call.choice<Sample::Outside>(
          "padding_mode",
          {{"zeros", kZero}, {"border", kEdge}, {"reflection", aligns ? kMirrorAtCentres : kMirrorAtEdges}})};
  const Wire sizes = cast_like(call.graph().sizes(dims(x, 2, x.rank())), grid);
  const Wire fractions = reversed(join_axes(grid, 1, grid.rank() - 2), 2) + 1;
  const Wire points = aligns ? fractions / 2 * (sizes - 1) : (fractions * sizes - 1) / 2;
  return channels_first(split_axis(emit(op, {channels_last(x), points}), 1, dims(grid, 1, grid.rank() - 1)));
}

Wire pool_regions(const Call& call, const PoolRegions& op, Wire corners, Wire images) {
  return channels_first(emit(op, {channels_last(call.input(0)), corners, images}));
}

Wire lower_roi_align(const Call& call) {
  using enum PoolRegions::Kind;
  const bool is_centred = call.opset() >= 16 && call.choice<bool>("coordinate_transformation_mode",
                                                                  {{"half_pixel", true}, {"output_half_pixel", false}});
  const PoolRegions op{call.choice<PoolRegions::Kind>("mode", {{"avg", kMeanOfSamples}, {"max", kMaxOfSamples}}),
                       call.integer("output_height", 1), call.integer("output_width", 1),
                       call.integer("sampling_ratio", 0), !is_centred};
  const Wire corners = scaled(widened(call.input(1)), call.real("spatial_scale", 1));
  return pool_regions(call, op, is_centred ? corners - 0.5 : corners, call.input(2));
}

Wire lower_max_roi_pool(const Call& call) {
  const std::vector<int64_t> shape = call.integers("pooled_shape");
  require(shape.size() == 2, "pooled_shape must have 2 values");
  const Wires columns = split_by_sizes(widened(call.input(1)), 1, {1, 4});
  return pool_regions(call, {PoolRegions::Kind::kMaxOfPixels, shape[0], shape[1]},
                      scaled(columns[1], call.real("spatial_scale", 1)), as_int64(flatten(columns[0])));
}

Wire lower_non_max_suppression(const Call& call) {
  Graph& graph = call.graph();
  Wire boxes = as_float32(call.input(0));
  if (call.flag("center_point_box")) {
    const Wires halves = split_evenly(boxes, -1, 2);
    boxes = concat({halves[0] - halves[1] / 2, halves[0] + halves[1] / 2}, -1);
  }
  return emit(SuppressBoxes{}, {boxes, as_float32(call.input(1)), call.has_input(2) ? call.input(2) : graph.size(0),
                                call.has_input(3) ? call.input(3) : scalar_like(boxes, 0), call.optional_input(4)});
}

}  // namespace

OperatorTable vision_operators() {
  return {
      {"AffineGrid", in_float32(lower_affine_grid)},
      {"GridSample", lower_grid_sample},
      {"ImageDecoder", lower_image_decoder},
      {"MaxRoiPool", lower_max_roi_pool},
      {"NonMaxSuppression", lower_non_max_suppression},
      {"RoiAlign", lower_roi_align},
  };
}

}  // namespace runnel::onnx

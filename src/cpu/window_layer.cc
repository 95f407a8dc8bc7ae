// Depthwise convolution and pooling, which keep each channel, or each narrow group of them, to itself.
#include <algorithm>

#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

double estimate_nanoseconds(const Target& target, const Geometry& geometry, int64_t group_size) {
  const auto elements =
      static_cast<double>(geometry.output_pixels() * round_up(geometry.channels, target.kernels.lanes));
  return target.pass_nanoseconds(elements * static_cast<double>(geometry.taps() * group_size + 4) / 6);
}

class WindowLayer final : public StripLayer {
 public:
  WindowLayer(const Target& target, const Stage& stage, const Geometry& geometry) : StripLayer(target, geometry) {
    const Kernels& kernels = target.kernels;
    if (stage.kind == Stage::Kind::kDepthwise) group_size_ = geometry.channels / stage.groups;
    nanoseconds_ = estimate_nanoseconds(target, geometry, group_size_);
    if (stage.kind == Stage::Kind::kDepthwise) {
      slide_ = kernels.depthwise;
      return;
    }
    slide_ = stage.pool == PoolKind::kMax ? kernels.max_pool : kernels.sum_pool;
    if (stage.pool == PoolKind::kMax || stage.pool == PoolKind::kSum) return;
    const Pool pool{stage.pool, {}};
    for (const Geometry::Axis axis : {kPlanes, kRows, kColumns}) {
      for (int64_t position = 0; position < geometry.output[axis]; ++position) {
        divisors_[axis].push_back(
            static_cast<float>(pool.divisor(geometry.window[axis], geometry.input[axis], position)));
      }
    }
  }

  std::string kernel() const override { return slide_ == target_.kernels.depthwise ? "depthwise" : "pool"; }

  int64_t scratch_floats() const override { return std::ssize(divisors_[kColumns]); }

  int64_t weight_floats() const override { return geometry_.taps() * group_size_ * geometry_.channels; }

  void compute(const LayerData& data, Range pixels, float* scratch) const override {
    const WindowAxis& along = geometry_.window[kColumns];
    WindowRow w;  // NOLINT(cppcoreguidelines-pro-type-member-init): its long arrays are filled only as far as needed.
    w.input_width = geometry_.input[kColumns];
    w.pixel_stride = data.input.pixels.stride;
    w.taps = along.size;
    w.stride = along.stride;
    w.dilation = along.dilation;
    w.weights = data.weights;
    w.group_size = group_size_;
    w.bias = data.steps.bias;
    w.bounds = data.steps.bounds;
    geometry_.for_each_row(pixels, [&](int64_t row, Range columns, int64_t done) {
      w.row_count = 0;
      geometry_.for_each_window_row(row, [&](int64_t window_row, int64_t input_row) {
        if (input_row < 0) return;
        w.rows[w.row_count] = data.input.row(input_row).as<float>().data;
        w.window_rows[w.row_count++] = window_row;
      });
      w.first_input = along.position(columns.begin, 0);
      w.output = data.output.row(row).as<float>().from(columns.begin);
      w.extent = {columns.size(), geometry_.channels};
      slide_(w);
      if (!divisors_[kColumns].empty()) divide(row, columns, w, scratch);
      if (data.steps.program != nullptr) {
        data.steps.from(pixels.begin + done, 0).run_program(target_.kernels, w.output, 0, w.extent);
      }
    });
  }

 private:
  /// Turns sums into means.
  void divide(int64_t row, Range columns, const WindowRow& w, float* counts) const {
    const int64_t height = geometry_.output[kRows];
    const float rows_counted =
        divisors_[kRows][row % height] * divisors_[kPlanes][row / height % geometry_.output[kPlanes]];
    for (int64_t i = 0; i < columns.size(); ++i) counts[i] = rows_counted * divisors_[kColumns][columns.begin + i];
    target_.kernels.apply(Opcode::kDivide, {{w.output}, {{counts, 1}, /*is_splat=*/true}, w.output, w.extent});
  }

  void (*slide_)(const WindowRow&);
  int64_t group_size_ = 1;
  std::array<std::vector<float>, 3> divisors_;  // By axis and position; empty unless this takes means.
};

/// The commonest depthwise convolution has a kernel of its own, which takes several rows at once.
class Depthwise3x3Layer final : public StripLayer {
 public:
  Depthwise3x3Layer(const Target& target, const Geometry& geometry) : StripLayer(target, geometry) {
    nanoseconds_ = estimate_nanoseconds(target, geometry, 1);
  }

  static bool suits(const Stage& stage, const Geometry& geometry) {
    const auto has_thin_padding = [&](Geometry::Axis axis) {
      const WindowAxis& along = geometry.window[axis];
      return along.size == 3 && along.dilation == 1 && along.position(0, 1) >= 0 &&
             along.position(geometry.output[axis] - 1, 1) < geometry.input[axis];
    };
    const int64_t stride = geometry.window[kRows].stride;
    return stage.kind == Stage::Kind::kDepthwise && stage.groups == geometry.channels && stage.window.size() == 2 &&
           stride <= 2 && stride == geometry.window[kColumns].stride && has_thin_padding(kRows) &&
           has_thin_padding(kColumns);
  }

  std::string kernel() const override { return "depthwise"; }
  int64_t scratch_floats() const override { return 0; }
  int64_t weight_floats() const override { return geometry_.taps() * geometry_.channels; }

  void compute(const LayerData& data, Range pixels, float* /*scratch*/) const override {
    const int64_t width = geometry_.output[kColumns];
    const int64_t height = geometry_.output[kRows];
    const int64_t most_rows = target_.kernels.depthwise_rows[geometry_.window[kRows].stride - 1];
    for (int64_t first = pixels.begin; first < pixels.end;) {
      const int64_t row = first / width;
      const Range columns{first - row * width, std::min(width, pixels.end - row * width)};
      const int64_t whole_rows = std::min((pixels.end - first) / width, height - row % height);
      const int64_t rows = columns.size() < width ? 1 : ceil_div(whole_rows, ceil_div(whole_rows, most_rows));
      compute_rows(data, {row, row + rows}, columns);
      first += rows * columns.size();
    }
  }

 private:
  /// The rows are of one image.
  void compute_rows(const LayerData& data, Range rows, Range columns) const {
    const WindowAxis& down = geometry_.window[kRows];
    DepthwiseRows w{.inputs = {},
                    .outputs = {},
                    .row_count = rows.size(),
                    .stride = down.stride,
                    .input_width = geometry_.input[kColumns],
                    .first_input = geometry_.window[kColumns].position(columns.begin, 0),
                    .input_stride = data.input.pixels.stride,
                    .output_stride = data.output.pixels.stride,
                    .extent = {columns.size(), geometry_.channels},
                    .weights = data.weights,
                    .bias = data.steps.bias,
                    .bounds = data.steps.bounds};
    const int64_t height = geometry_.input[kRows];
    const int64_t item = rows.begin / geometry_.output[kRows];
    const int64_t top = down.position(rows.begin - item * geometry_.output[kRows], 0);
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + (rows.size() - 1) * down.stride + 3, height); ++y) {
      w.inputs[y - top] = data.input.row(item * height + y).as<float>().data;
    }
    for (int64_t i = 0; i < rows.size(); ++i) {
      w.outputs[i] = data.output.row(rows.begin + i).as<float>().row(columns.begin);
    }
    target_.kernels.depthwise_3x3(w);

    for (int64_t i = 0; i < rows.size() && data.steps.program != nullptr; ++i) {
      const TileSteps steps = data.steps.from((rows.begin + i) * data.output.width + columns.begin, 0);
      steps.run_program(target_.kernels, {w.outputs[i], w.output_stride}, 0, w.extent);
    }
  }
};

}  // namespace

std::unique_ptr<StripLayer> make_window_layer(const Target& target, const Stage& stage, const Geometry& geometry) {
  if (Depthwise3x3Layer::suits(stage, geometry)) return std::make_unique<Depthwise3x3Layer>(target, geometry);
  return std::make_unique<WindowLayer>(target, stage, geometry);
}

}  // namespace runnel::cpu

// Depthwise convolution and pooling, which keep each channel, or each narrow group of them, to itself.
#include <algorithm>

#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

class WindowLayer final : public StripLayer {
 public:
  WindowLayer(const Target& target, const Stage& stage, const Geometry& geometry) : StripLayer(target, geometry) {
    const Kernels& kernels = target.kernels;
    if (stage.kind == Stage::Kind::kDepthwise) group_size_ = geometry.channels / stage.groups;
    nanoseconds_ = estimate_nanoseconds();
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

  double estimate_nanoseconds() const {
    const auto elements =
        static_cast<double>(geometry_.output_pixels() * round_up(geometry_.channels, target_.kernels.lanes));
    return target_.pass_nanoseconds(elements * static_cast<double>(geometry_.taps() * group_size_ + 4) / 6);
  }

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
      if (data.steps.program != nullptr)
        data.steps.from(pixels.begin + done, 0).run_program(target_.kernels, w.output, 0, w.extent);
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

}  // namespace

std::unique_ptr<StripLayer> make_window_layer(const Target& target, const Stage& stage, const Geometry& geometry) {
  return std::make_unique<WindowLayer>(target, stage, geometry);
}

}  // namespace runnel::cpu

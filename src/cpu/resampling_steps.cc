// Sampling, and summing the patches of transposed convolutions.
#include <algorithm>

#include "cpu/steps.h"

namespace runnel::cpu {
namespace {

/// Bilinear, on flat images: each point blends the four pixels around it.
class SampleStep final : public Step {
 public:
  SampleStep(const Target& target, const Sample& op) : target_(target), op_(op) {}

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"sample", [this](const EvalContext& c) {
              const Tensor& y = c.output();
              const double nanoseconds = 10 + target_.pass_nanoseconds(static_cast<double>(kTaps * y.dim(2)));
              c.run().for_ranges(y.dim(0) * y.dim(1), nanoseconds, [&](Range points, int /*seat*/) {
                for (int64_t first = points.begin; first < points.end; first += kTogether) {
                  sample(c, {first, std::min(first + kTogether, points.end)});
                }
              });
            }};
  }

 private:
  static constexpr int64_t kTaps = 4;
  static constexpr int64_t kTogether = 64;

  /// The two pixels around a coordinate. One that is not there has the weight 0.
  struct Neighbours {
    std::array<int64_t, 2> pixels{};
    std::array<float, 2> weights{};
  };

  Neighbours neighbours(float coordinate, int64_t size) const {
    const double first = std::floor(coordinate);
    Neighbours found;
    for (const int side : {0, 1}) {
      const std::optional<int64_t> pixel = op_.pixel_at(first + side, size);
      found.pixels[side] = pixel.value_or(0);
      found.weights[side] = pixel ? static_cast<float>(1 - std::abs(first + side - coordinate)) : 0;
    }
    return found;
  }

  void sample(const EvalContext& c, Range points) const {
    const Tensor& x = c.input(0);
    std::array<int64_t, kTogether * kTaps> offsets;
    std::array<float, kTogether * kTaps> weights;
    size_t tap = 0;
    for (int64_t point = points.begin; point < points.end; ++point) {
      const float* at = c.input(1).data<float>() + 2 * point;
      const Neighbours down = neighbours(at[0], x.dim(1));
      const Neighbours across = neighbours(at[1], x.dim(2));
      const int64_t first_row = point / c.output().dim(1) * x.dim(1);
      for (int corner = 0; corner < kTaps; ++corner, ++tap) {
        offsets[tap] = ((first_row + down.pixels[corner / 2]) * x.dim(2) + across.pixels[corner % 2]) * x.dim(3);
        weights[tap] = down.weights[corner / 2] * across.weights[corner % 2];
      }
    }
    target_.kernels.blend({x.data<float>(),
                           offsets.data(),
                           weights.data(),
                           kTaps,
                           rows_of(c.output()).from(points.begin),
                           {points.size(), x.dim(3)}});
  }

  const Target& target_;
  const Sample& op_;
};

/// In one or two dimensions. Each piece of an output row collects what falls on it, so threads never share a sum.
class OverlapAddStep final : public Step {
 public:
  OverlapAddStep(const Target& target, const OverlapAdd& op)
      : target_(target), down_(op.window.size() == 2 ? op.window[0] : WindowAxis{}), across_(op.window.back()) {}

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"overlap-add", [this](const EvalContext& c) {
              const Tensor& y = c.output();
              const int64_t width = y.dim(-2);
              const int64_t piece = std::min(width, std::max<int64_t>(8192 / y.dim(-1), 4 * across_.stride));
              const int64_t pieces = ceil_div(width, piece);
              const int64_t count = y.size() / y.dim(-1) / width * pieces;
              const double nanoseconds = target_.pass_nanoseconds(static_cast<double>(c.input(0).size() + y.size())) /
                                         static_cast<double>(count);
              c.run().for_ranges(count, nanoseconds, [&](Range part, int /*seat*/) {
                for (int64_t i = part.begin; i < part.end; ++i) {
                  collect(c, i / pieces, {i % pieces * piece, std::min(width, (i % pieces + 1) * piece)});
                }
              });
            }};
  }

 private:
  void collect(const EvalContext& c, int64_t row, Range columns) const {
    const Tensor& x = c.input(0);
    const Tensor& y = c.output();
    const int64_t channels = y.dim(-1);
    const int64_t height = y.rank() == 4 ? y.dim(1) : 1;
    const int64_t input_height = x.rank() == 4 ? x.dim(1) : 1;
    const Rows sums = rows_of(y).from(row * y.dim(-2));
    std::fill_n(sums.row(columns.begin), columns.size() * channels, 0);
    for (int64_t row_tap = 0; row_tap < down_.size; ++row_tap) {
      const int64_t distance = row % height - down_.position(0, row_tap);
      if (distance < 0 || distance % down_.stride != 0 || distance / down_.stride >= input_height) continue;
      const Rows patches = rows_of(x).from((row / height * input_height + distance / down_.stride) * x.dim(-2));
      for (int64_t tap = 0; tap < across_.size; ++tap) {
        const auto first_reaching = [&](int64_t column) {
          return std::clamp<int64_t>(-floor_div(across_.position(0, tap) - column, across_.stride), 0, x.dim(-2));
        };
        const Range pixels{first_reaching(columns.begin), first_reaching(columns.end)};
        if (pixels.empty()) continue;
        const Rows to{sums.row(across_.position(pixels.begin, tap)), channels * across_.stride};
        const Rows from = patches.from(pixels.begin, (row_tap * across_.size + tap) * channels);
        target_.kernels.apply(Opcode::kAdd, {{to}, {from}, to, {pixels.size(), channels}});
      }
    }
  }

  const Target& target_;
  WindowAxis down_;
  WindowAxis across_;
};

}  // namespace

StepPtr make_step(const Target& target, const OverlapAdd& op, const Node& /*node*/) {
  return op.window.size() == 1 || op.window.size() == 2 ? std::make_unique<OverlapAddStep>(target, op) : nullptr;
}

StepPtr make_step(const Target& target, const Sample& op, const Node& node) {
  const bool suits =
      op.mode == Resize::Mode::kLinear && node.input(0).rank() == 4 && node.input(1).dtype() == DType::kFloat32;
  return suits ? std::make_unique<SampleStep>(target, op) : nullptr;
}

}  // namespace runnel::cpu

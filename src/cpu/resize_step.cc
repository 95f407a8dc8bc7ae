// Resizing over one axis or two neighbours, of a tensor seen as [outer, rows, columns, inner].
#include <algorithm>

#include "cpu/coding.h"
#include "cpu/steps.h"

namespace runnel::cpu {
namespace {

/// The taps of one axis as the blend kernel takes them.
struct AxisBlend {
  int64_t taps = 1;
  std::vector<int64_t> offsets = {0};
  std::vector<float> weights = {1};

  AxisBlend() = default;
  AxisBlend(const ResizeTaps& given, int64_t stride)
      : taps(given.count), offsets(given.positions), weights(given.weights.begin(), given.weights.end()) {
    for (int64_t& offset : offsets) offset *= stride;
  }

  int64_t size() const { return std::ssize(offsets) / taps; }
};

/// The same for `blend_near`.
struct NearTaps {
  std::vector<int64_t> firsts;
  std::vector<int32_t> lanes;
  std::vector<float> weights;

  /// Null where a vector of outputs draws on more than a vector of inputs, as it does when it shrinks them.
  static std::optional<NearTaps> of(const AxisBlend& blend, int64_t width) {
    const auto count = static_cast<size_t>(round_up(blend.size(), width) * blend.taps);
    NearTaps near{{}, std::vector<int32_t>(count), std::vector<float>(count)};
    for (int64_t start = 0; start < blend.size(); start += width) {
      const int64_t outputs = std::min(width, blend.size() - start);
      const std::span offsets = std::span(blend.offsets).subspan(start * blend.taps, outputs * blend.taps);
      const auto [first, last] = std::ranges::minmax(offsets);
      if (last - first >= width) return std::nullopt;
      near.firsts.push_back(first);
      for (int64_t i = 0; i < std::ssize(offsets); ++i) {
        const int64_t at = start * blend.taps + i % blend.taps * width + i / blend.taps;
        near.lanes[at] = static_cast<int32_t>(offsets[i] - first);
        near.weights[at] = blend.weights[start * blend.taps + i];
      }
    }
    return near;
  }
};

/// Blending whole rows fills the vectors, and blending columns may not. So columns are blended on the side that has
/// fewer rows.
class Resizer {
 public:
  Resizer(const CodedResize& op, const EvalContext& operands) : op_(op), kernels_(op.target->kernels) {
    const Tensor& x = operands.input(0);
    const Axes& axes = op.resize.axes;
    const auto blend_along = [&](int axis) {
      const auto index = static_cast<int>(std::ranges::find(axes, axis) - axes.begin());
      const Tensor* scales = operands.has(2) ? &operands.input(2) : nullptr;
      return AxisBlend(op.resize.taps(index, x.dim(axis), operands.output().dim(axis), scales, nullptr),
                       x.strides()[axis]);
    };
    const auto [first, last] = std::ranges::minmax(axes);
    outer_ = x.shape().slice(0, first).count();
    inner_ = x.strides()[last];
    if (first != last) rows_ = blend_along(first);
    columns_ = blend_along(last);
    if (inner_ == 1) near_columns_ = NearTaps::of(columns_, kernels_.lanes);
    input_row_ = x.dim(last) * inner_;
    output_row_ = columns_.size() * inner_;
    input_rows_ = x.size() / outer_ / input_row_;
  }

  void run(const EvalContext& c) const {
    const double nanoseconds =
        op_.target->pass_nanoseconds(static_cast<double>(columns_.taps * columns_.size() * (inner_ + 16)));
    c.run().for_ranges(outer_ * rows_.size(), nanoseconds, [&](Range part, int seat) {
      const AnyRows input = any_rows_of(c.input(0)).with_stride(input_row_);
      const AnyRows output = any_rows_of(c.output()).with_stride(output_row_);
      const int64_t floats = 4 * rows_.taps + (rows_.taps + 1) * output_row_ + input_row_;
      auto* scratch = c.run().scratch<float>(seat, floats);
      const bool shrinks = rows_.taps > 1 && rows_.size() < input_rows_ && op_.input.is_plain();
      shrinks ? rows_first(input.as<float>(), output.as<float>(), part, scratch)
              : columns_first(input, output, part, scratch);
    });
  }

 private:
  void blend_columns(const float* row, float* to) const {
    if (near_columns_) {
      const auto& [firsts, lanes, weights] = *near_columns_;
      return kernels_.blend_near(
          {row, input_row_, firsts.data(), lanes.data(), weights.data(), columns_.taps, to, output_row_});
    }
    kernels_.blend({row,
                    columns_.offsets.data(),
                    columns_.weights.data(),
                    columns_.taps,
                    {to, inner_},
                    {columns_.size(), inner_}});
  }

  void rows_first(ConstRows input, Rows output, Range part, float* blended) const {
    for (int64_t i = part.begin; i < part.end; ++i) {
      const int64_t tap = i % rows_.size() * rows_.taps;
      kernels_.blend({input.row(i / rows_.size() * input_rows_),
                      &rows_.offsets[tap],
                      &rows_.weights[tap],
                      rows_.taps,
                      {blended, 0},
                      {1, input_row_}});
      blend_columns(blended, output.row(i));
    }
  }

  void columns_first(AnyRows input, AnyRows output, Range part, float* scratch) const {
    // A ring holds the last few input rows with their columns blended. `held` says which they are.
    const std::span held(reinterpret_cast<int64_t*>(scratch), rows_.taps);
    const std::span offsets(held.data() + rows_.taps, rows_.taps);
    const Rows ring{scratch + 4 * rows_.taps, output_row_};
    float* result = ring.row(rows_.taps);
    float* decoded = result + output_row_;
    std::ranges::fill(held, -1);
    for (int64_t i = part.begin; i < part.end; ++i) {
      const int64_t first_tap = i % rows_.size() * rows_.taps;
      float* to = op_.output.is_plain() ? output.as<float>().row(i) : result;
      bool is_new = false;
      for (int64_t tap = 0; tap < rows_.taps; ++tap) {
        const int64_t row = i / rows_.size() * input_rows_ + rows_.offsets[first_tap + tap] / input_row_;
        const int64_t slot = row % rows_.taps;
        offsets[tap] = slot * output_row_;
        if (rows_.weights[first_tap + tap] == 0 || std::exchange(held[slot], row) == row) continue;
        if (!op_.input.is_plain()) kernels_.decode(op_.input, input.row(row), decoded, input_row_);
        blend_columns(op_.input.is_plain() ? input.as<float>().row(row) : decoded,
                      rows_.taps == 1 ? to : ring.row(slot));
        is_new = true;
      }
      if (rows_.taps == 1 && !is_new) {
        std::copy(output.row(i - 1), output.row(i), output.row(i));
        continue;
      }
      if (rows_.taps > 1) {
        kernels_.blend({ring.data, offsets.data(), &rows_.weights[first_tap], rows_.taps, {to, 0}, {1, output_row_}});
      }
      if (!op_.output.is_plain()) kernels_.encode(op_.output, result, output.row(i), output_row_);
    }
  }

  const CodedResize& op_;
  const Kernels& kernels_;
  AxisBlend rows_;
  AxisBlend columns_;
  std::optional<NearTaps> near_columns_;
  int64_t outer_;
  int64_t inner_;
  int64_t input_rows_;
  int64_t input_row_;  // In elements, like the next.
  int64_t output_row_;
};

class ResizeStep final : public Step {
 public:
  explicit ResizeStep(CodedResize op) : op_(std::move(op)) {}

  Task prepare(const EvalContext& operands) const override {
    const std::string codings =
        op_.input.is_plain() ? "" : fmt::format(" ({})", describe_codings({&op_.input, 1}, op_.output));
    return {"resize " + op_.resize.describe() + codings,
            [resizer = Resizer(op_, operands)](const EvalContext& c) { resizer.run(c); }};
  }

 private:
  CodedResize op_;
};

}  // namespace

bool is_tuned(const Resize& op, const Node& node) {
  const bool has_few_axes =
      !op.axes.empty() && op.axes.size() <= 2 && std::ranges::max(op.axes) - std::ranges::min(op.axes) <= 1;
  return has_few_axes && op.mapping != Resize::Mapping::kCropAndResize &&
         (!node.input(2) || node.input(2).is_constant());
}

void CodedResize::eval(const EvalContext& c) const {
  if (c.output().size() > 0) Resizer(*this, c).run(c);
}

StepPtr make_step(const Target& target, const Resize& op, const Node& node) {
  return is_tuned(op, node) ? std::make_unique<ResizeStep>(CodedResize{&target, op, {}, {}}) : nullptr;
}

StepPtr make_step(const Target& /*target*/, const CodedResize& op, const Node& /*node*/) {
  return std::make_unique<ResizeStep>(op);
}

}  // namespace runnel::cpu

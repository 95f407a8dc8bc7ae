// ArgMax and ArgMin, along any axis of any layout.
#include <algorithm>

#include "cpu/typed_steps.h"

namespace runnel::cpu {
namespace {

class ArgExtremeStep final : public Step {
 public:
  ArgExtremeStep(const Target& target, const TopK& op, typed::Searches searches, typed::Copy copy)
      : target_(target), op_(op), searches_(searches), copy_(copy) {}

  Access reads(int /*input*/) const override { return Access::kAny; }

  Task prepare(const EvalContext& operands) const override {
    const Tensor& x = operands.input(0);
    Shape places = operands.output().shape();
    std::array strides = {x.strides()};
    merge_axes(places, strides);
    const int64_t size = x.dim(op_.axis);
    const int64_t along = x.strides()[op_.axis];
    const int64_t grain = along == 1 ? 1 : 64;  // Enough results to fill vectors, where those run across the axis.
    const double nanoseconds =
        static_cast<double>(grain) * (1 + target_.pass_nanoseconds(2.0 * static_cast<double>(size)));

    const auto find = [=, this](const EvalContext& c, Range results, int seat) {
      for (int64_t first = results.begin; first < results.end;) {
        const int64_t count = std::min(results.end - first, places.back() - first % places.back());
        std::byte* start = c.input(0).data() + offset_of(first, places, strides[0]) * width_of(c.input(0));
        search(c, seat, {start, along, strides[0].back()}, {size, count}, c.output().data<int64_t>() + first);
        first += count;
      }
    };
    const auto run = [find, grain, nanoseconds, count = places.count()](const EvalContext& c) {
      c.run().for_ranges(ceil_div(count, grain), nanoseconds, [&](Range part, int seat) {
        find(c, {part.begin * grain, std::min(part.end * grain, count)}, seat);
      });
    };
    return {op_.largest ? "arg max" : "arg min", run};
  }

 private:
  /// In each column of `x`.
  void search(const EvalContext& c, int seat, const typed::Matrix& x, Extent extent, int64_t* positions) const {
    constexpr int64_t kLongAxis = 64;
    constexpr int64_t kBand = 256;
    const int64_t width = width_of(c.input(0));
    if (x.row_stride == 1 && (extent.rows >= kLongAxis || extent.columns <= 2)) {
      return searches_.rows({x.data, x.column_stride, width}, {extent.columns, extent.rows}, op_.largest, positions);
    }
    if (x.column_stride == 1) return searches_.columns({x.data, x.row_stride, width}, extent, op_.largest, positions);

    // A few classes for each pixel become a plane for each class.
    auto* planes = c.run().scratch<std::byte>(seat, extent.rows * std::min(kBand, extent.columns) * width);
    for (int64_t first = 0; first < extent.columns; first += kBand) {
      const Extent band{extent.rows, std::min(kBand, extent.columns - first)};
      copy_(x.from(0, first, width), {planes, band.columns, 1}, band);
      searches_.columns({planes, band.columns, width}, band, op_.largest, positions + first);
    }
  }

  const Target& target_;
  const TopK& op_;
  typed::Searches searches_;
  typed::Copy copy_;
};

}  // namespace

StepPtr make_arg_extreme_step(const Target& target, const TopK& op, const Node& node) {
  const typed::Kernels& kernels = typed::kernels_beside(target.kernels);
  const DType dtype = node.input(0).dtype();
  const typed::Searches searches = kernels.searches(dtype);
  return searches.rows != nullptr ? std::make_unique<ArgExtremeStep>(target, op, searches, kernels.copy(dtype))
                                  : nullptr;
}

}  // namespace runnel::cpu

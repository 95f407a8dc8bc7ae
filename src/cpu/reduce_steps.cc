// Reductions over neighbouring axes, and running sums.
#include <algorithm>

#include "cpu/typed_steps.h"

namespace runnel::cpu {
namespace {

/// A dense tensor as a stack of matrices, whose columns run along the axes that are summed.
struct Stack {
  int64_t count;
  Extent extent;
  int64_t width;  ///< Of an element.

  Stack(const Tensor& x, int first_axis, int last_axis)
      : count(x.shape().slice(0, first_axis).count()),
        extent{x.shape().slice(first_axis, last_axis + 1).count(), x.shape().slice(last_axis + 1, x.rank()).count()},
        width(width_of(x)) {}

  AnyRows matrix(const Tensor& tensor, int64_t index) const {
    return AnyRows(tensor.data(), extent.columns, width).from(index * extent.rows);
  }

  double nanoseconds(const Target& target, int64_t elements) const {
    return target.pass_nanoseconds(static_cast<double>(elements * width) / sizeof(float));
  }

  /// Calls `visit(matrix, first column, extent)` for bands of columns, from several threads.
  template <class Visit>
  void for_each_band(const Target& target, const EvalContext& c, int64_t band, const Visit& visit) const {
    const int64_t bands = ceil_div(extent.columns, band);
    const double each = nanoseconds(target, extent.rows * std::clamp(extent.columns, target.kernels.lanes, band));
    c.run().for_ranges(count * bands, each, [&](Range part, int /*seat*/) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        const int64_t first = i % bands * band;
        visit(i / bands, first, Extent{extent.rows, std::min(band, extent.columns - first)});
      }
    });
  }
};

/// The columns in a band, for kernels that read along the rows.
constexpr int64_t kWideBand = 512;

class ReduceStep final : public Step {
 public:
  ReduceStep(const Target& target, const Reduce& op, Reduction reduction, DType dtype, typed::Reducers reducers)
      : target_(target), op_(op), rows_(reducers.rows), columns_(reducers.columns), along_rows_(reducers.columns) {
    if (dtype != DType::kFloat32) return;
    // These keep the rounding error of a long sum small.
    rows_ = on_floats(target.kernels.reduce_rows[static_cast<size_t>(reduction)]);
    columns_ = on_floats(target.kernels.reduce_columns[static_cast<size_t>(reduction)]);
    band_ = 32;
  }

  Task prepare(const EvalContext& operands) const override {
    const Stack stack(operands.input(0), op_.axes.front(), op_.axes.back());
    const auto [size, inner] = stack.extent;
    const double divisor = op_.kind == ReduceKind::kMean ? static_cast<double>(size) : 1;
    auto method = inner == 1 ? &ReduceStep::by_rows : &ReduceStep::by_bands;
    if (size >= kLongColumn && inner >= kLongRow) method = &ReduceStep::by_row_groups;
    return {op_.describe(), [=, this](const EvalContext& c) { (this->*method)(c, stack, divisor); }};
  }

 private:
  using Kernel = std::function<void(AnyRows input, Extent extent, double divisor, void* results)>;

  static constexpr int64_t kLongColumn = 256;
  static constexpr int64_t kLongRow = 256;

  static Kernel on_floats(Kernels::Reduce reduce) {
    return [reduce](AnyRows input, Extent extent, double divisor, void* results) {
      reduce(input.as<float>(), extent, 1 / static_cast<float>(divisor), static_cast<float*>(results));
    };
  }

  void by_rows(const EvalContext& c, const Stack& stack, double divisor) const {
    const int64_t size = stack.extent.rows;
    c.run().for_ranges(stack.count, 5 + stack.nanoseconds(target_, size), [&](Range rows, int /*seat*/) {
      rows_(stack.matrix(c.input(0), rows.begin).with_stride(size), {rows.size(), size}, divisor,
            c.output().data() + rows.begin * stack.width);
    });
  }

  void by_bands(const EvalContext& c, const Stack& stack, double divisor) const {
    const AnyRows results = stack.matrix(c.output(), 0);
    stack.for_each_band(target_, c, band_, [&](int64_t matrix, int64_t first, Extent band) {
      columns_(stack.matrix(c.input(0), matrix).from(0, first), band, divisor, results.from(matrix, first).data);
    });
  }

  /// Walking down long columns whose rows lie far apart defeats the prefetcher. This first reduces each group of rows
  /// to one, along those rows.
  void by_row_groups(const EvalContext& c, const Stack& stack, double divisor) const {
    constexpr int64_t kGroup = 64;
    const int64_t size = stack.extent.rows;
    const int64_t inner = stack.extent.columns;
    const int64_t groups = ceil_div(size, kGroup);
    const AnyRows partial(c.run().workspace<std::byte>(groups * inner * stack.width), inner, stack.width);
    for (int64_t matrix = 0; matrix < stack.count; ++matrix) {
      const AnyRows input = stack.matrix(c.input(0), matrix);
      c.run().for_ranges(groups, stack.nanoseconds(target_, kGroup * inner), [&](Range part, int /*seat*/) {
        for (int64_t i = part.begin; i < part.end; ++i) {
          along_rows_(input.from(i * kGroup), {std::min(kGroup, size - i * kGroup), inner}, 1, partial.row(i));
        }
      });
      columns_(partial, {groups, inner}, divisor, stack.matrix(c.output(), 0).row(matrix));
    }
  }

  const Target& target_;
  const Reduce& op_;
  Kernel rows_;
  Kernel columns_;
  typed::Reducers::Reduce along_rows_;
  int64_t band_ = kWideBand;
};

class RunningSumStep final : public Step {
 public:
  RunningSumStep(const Target& target, int axis, typed::Scan scan) : target_(target), axis_(axis), scan_(scan) {}

  Task prepare(const EvalContext& operands) const override {
    return {"running sum", [this, stack = Stack(operands.input(0), axis_, axis_)](const EvalContext& c) {
              stack.for_each_band(target_, c, 2 * kWideBand, [&](int64_t matrix, int64_t first, Extent band) {
                scan_(stack.matrix(c.input(0), matrix).from(0, first), band,
                      stack.matrix(c.output(), matrix).from(0, first).data);
              });
            }};
  }

 private:
  const Target& target_;
  int axis_;
  typed::Scan scan_;
};

}  // namespace

StepPtr make_step(const Target& target, const Reduce& op, const Node& node) {
  const DType dtype = node.input(0).dtype();
  const bool needs_wide_sum = op.kind == ReduceKind::kMean && !is_float(dtype);
  if (op.kind == ReduceKind::kProduct || needs_wide_sum || !are_neighbours(op.axes)) return nullptr;
  Reduction reduction = Reduction::kSum;
  if (op.kind == ReduceKind::kMin) reduction = Reduction::kMin;
  if (op.kind == ReduceKind::kMax) reduction = Reduction::kMax;
  const typed::Reducers reducers = typed::kernels_beside(target.kernels).reducers(reduction, dtype);
  return reducers.columns != nullptr ? std::make_unique<ReduceStep>(target, op, reduction, dtype, reducers) : nullptr;
}

StepPtr make_step(const Target& target, const Cumulative& op, const Node& node) {
  const typed::Scan scan = typed::kernels_beside(target.kernels).scan(node.input(0).dtype());
  if (op.kind != Cumulative::Kind::kSum || scan == nullptr) return nullptr;
  return std::make_unique<RunningSumStep>(target, op.axis, scan);
}

}  // namespace runnel::cpu

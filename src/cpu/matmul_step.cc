// Products whose right-hand side is computed, and so is packed on each run.
#include <algorithm>

#include "cpu/steps.h"
#include "cpu/tile_driver.h"

namespace runnel::cpu {
namespace {

class MatMulStep final : public Step {
 public:
  explicit MatMulStep(const Target& target) : target_(target) {}

  Access reads(int input) const override { return input == 0 ? Access::kUnitStride : Access::kAny; }
  Access writes() const override { return Access::kUnitStride; }

  Task prepare(const EvalContext& /*operands*/) const override {
    return {"matmul", [this](const EvalContext& c) { run(c); }};
  }

 private:
  /// One operand, as a matrix for each position of the result's leading axes.
  struct Stack {
    Stack(const Tensor& tensor, const Shape& batch) : data(tensor.data<float>()) {
      const int axes = tensor.rank() - 2;
      strides = Layout{tensor.shape().slice(0, axes), tensor.strides().slice(0, axes)}.broadcast(batch).strides;
      row_stride = tensor.strides()[axes];
    }

    float* data;
    Strides strides;
    int64_t row_stride;
  };

  void run(const EvalContext& c) const {
    const Tensor& y = c.output();
    const Shape batch = y.shape().slice(0, y.rank() - 2);
    const std::array stacks = {Stack(c.input(0), batch), Stack(c.input(1), batch), Stack(y, batch)};
    const int64_t depth = c.input(0).dim(-1);
    const Panels panels(target_, depth, y.dim(-1), Panels::plain_form(target_, depth, y.dim(-1)));
    const int64_t rows = y.dim(-2);
    const int64_t count = batch.count();

    const auto weights = static_cast<double>(count * panels.size());
    const int threads = c.run().threads_for(target_.product_nanoseconds(weights * static_cast<double>(rows)) +
                                            target_.pass_nanoseconds(weights));
    const ProductGrid grid(rows, rows, target_.kernels.tile_rows, panels, static_cast<int>(ceil_div(threads, count)),
                           panels.columns());
    parallel_for(count * grid.tasks(), threads, [&](int64_t index, int seat) {
      const auto matrix = [&](const Stack& stack) {
        return Rows{stack.data + offset_of(index / grid.tasks(), batch, stack.strides), stack.row_stride};
      };
      const int64_t column_stride = c.input(1).strides().back();
      multiply_part(matrix(stacks[0]), {matrix(stacks[1]).data, stacks[1].row_stride, column_stride}, matrix(stacks[2]),
                    panels, grid.rows_of(index % grid.tasks()), grid.panels_of(index % grid.tasks()), c.run(), seat);
    });
  }

  /// Packs as many panels as stay in the cache, and takes all the rows through them.
  void multiply_part(ConstRows a, StridedMatrix b, Rows y, const Panels& panels, Range rows, Range which,
                     RunContext& run, int seat) const {
    const int64_t together = std::max<int64_t>(1, target_.cache_floats / 4 * panels.count() / panels.size());
    for (int64_t first = which.begin; first < which.end; first += together) {
      const Range columns{panels.columns_of(first).begin,
                          panels.columns_of(std::min(first + together, which.end) - 1).end};
      const Panels part(target_, panels.depth(), columns.size(), panels.form());
      auto* packed = run.scratch<float>(seat, part.size());
      pack(target_.kernels, {b.data + columns.begin * b.column_stride, b.row_stride, b.column_stride}, part, packed);
      const int64_t block = rows_per_block(target_, part);
      for (int64_t row = rows.begin; row < rows.end; row += block) {
        multiply(target_, {a.from(row), std::min(block, rows.end - row), packed, part, y.from(row, columns.begin)},
                 part.all());
      }
    }
  }

  const Target& target_;
};

}  // namespace

StepPtr make_step(const Target& target, const MatMul& /*op*/, const Node& /*node*/) {
  return std::make_unique<MatMulStep>(target);
}

}  // namespace runnel::cpu

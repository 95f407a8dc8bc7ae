// Products whose right-hand side has not been packed ahead: it is computed, or float64.
#include <algorithm>

#include "cpu/tile_driver.h"
#include "cpu/typed_steps.h"

namespace runnel::cpu {
namespace {

/// The operands of one product of a batch.
struct Matrices {
  AnyRows a;
  typed::Matrix b;
  AnyRows y;
};

/// The operands, as matrices for each position of the result's leading axes.
class Batch {
 public:
  explicit Batch(const EvalContext& operands)
      : extent{operands.output().dim(-2), operands.output().dim(-1)},
        depth(operands.input(0).dim(-1)),
        shape_(operands.output().shape().slice(0, operands.output().rank() - 2)),
        strides_{strides_of(operands.input(0)), strides_of(operands.input(1)), strides_of(operands.output())} {}

  int64_t count() const { return shape_.count(); }

  Matrices at(const EvalContext& c, int64_t index) const {
    const auto rows = [&](const Tensor& tensor, const Strides& strides) {
      return AnyRows(tensor.data(), tensor.strides()[tensor.rank() - 2], width_of(tensor))
          .from(0, offset_of(index, shape_, strides));
    };
    const AnyRows b = rows(c.input(1), strides_[1]);
    return {
        rows(c.input(0), strides_[0]), {b.data, b.stride, c.input(1).strides().back()}, rows(c.output(), strides_[2])};
  }

  /// Cuts the longer side of each result into as many parts as there are threads for it.
  void for_each_part(const EvalContext& c, double nanoseconds,
                     FunctionRef<void(const Matrices&, Extent, int seat)> multiply) const {
    constexpr int64_t kGrain = 96;  // Whole tiles, along either side.
    const int threads = c.run().threads_for(nanoseconds * static_cast<double>(count()));
    const int64_t length = std::max(extent.rows, extent.columns);
    const int64_t parts = std::min(ceil_div(threads, count()), ceil_div(length, kGrain));
    parallel_for(count() * parts, threads, [&](int64_t index, int seat) {
      const auto [a, b, y] = at(c, index / parts);
      const Range part = part_of(length, parts, index % parts, kGrain);
      if (extent.rows > extent.columns) {
        return multiply({a.from(part.begin), b, y.from(part.begin)}, {part.size(), extent.columns}, seat);
      }
      multiply({a, b.from(0, part.begin, a.element_size), y.from(0, part.begin)}, {extent.rows, part.size()}, seat);
    });
  }

  Extent extent;
  int64_t depth;

 private:
  Strides strides_of(const Tensor& tensor) const {
    const int axes = tensor.rank() - 2;
    return Layout{tensor.shape().slice(0, axes), tensor.strides().slice(0, axes)}.broadcast(shape_).strides;
  }

  Shape shape_;
  std::array<Strides, 3> strides_;
};

class MatMulStep final : public Step {
 public:
  explicit MatMulStep(const Target& target) : target_(target), typed_(typed::kernels_beside(target.kernels)) {}

  Access reads(int input) const override { return input == 0 ? Access::kUnitStride : Access::kAny; }
  Access writes() const override { return Access::kUnitStride; }

  Task prepare(const EvalContext& operands) const override {
    constexpr int64_t kThin = 3;
    constexpr int64_t kLong = 16;
    const Batch batch(operands);
    const auto [rows, columns] = batch.extent;
    const Tensor& b = operands.input(1);
    const bool is_float64 = b.dtype() == DType::kFloat64;
    const typed::ThinProducts thin = typed_.thin_products(b.dtype());
    if (rows <= kThin && columns >= kLong && b.strides().back() == 1) return thin_task(batch, thin.by_rows, false);
    // The tile driver has a form of its own for a few columns.
    if ((rows <= kThin || (is_float64 && columns <= kThin)) && batch.depth >= kLong && b.strides()[b.rank() - 2] == 1) {
      return thin_task(batch, thin.by_columns, true);
    }
    if (is_float64) return {"float64 matmul", [=, this](const EvalContext& c) { run_float64(c, batch); }};
    return {"matmul", [=, this](const EvalContext& c) { run_float32(c, batch); }};
  }

 private:
  Task thin_task(const Batch& batch, void (*kernel)(const typed::RowProduct&), bool by_columns) const {
    const auto multiplies = static_cast<double>(batch.extent.rows * batch.extent.columns * batch.depth);
    return {"thin matmul", [=, nanoseconds = target_.pass_nanoseconds(multiplies)](const EvalContext& c) {
              batch.for_each_part(c, nanoseconds, [&](const Matrices& m, Extent extent, int /*seat*/) {
                const AnyRows b(m.b.data, by_columns ? m.b.column_stride : m.b.row_stride, m.a.element_size);
                kernel({m.a, b, m.y, extent, batch.depth});
              });
            }};
  }

  void run_float64(const EvalContext& c, const Batch& batch) const {
    const auto multiplies = static_cast<double>(batch.extent.rows * batch.extent.columns * batch.depth);
    batch.for_each_part(
        c, target_.product_nanoseconds(2 * multiplies),
        [&](const Matrices& m, Extent extent, int seat) { multiply_float64(m, extent, batch.depth, c.run(), seat); });
  }

  /// Packs a block of `b` that fills the cache, and takes all the rows through it.
  void multiply_float64(const Matrices& m, Extent extent, int64_t depth, RunContext& run, int seat) const {
    constexpr int64_t kBlockDepth = 512;
    const int64_t width = typed_.float64_panel_width;
    const int64_t block_columns = round_up(target_.cache_floats / 2 / kBlockDepth, width);
    const typed::Copy copy = typed_.copy(DType::kFloat64);
    for (int64_t column = 0; column < extent.columns; column += block_columns) {
      const int64_t columns = std::min(block_columns, extent.columns - column);
      for (int64_t k = 0; k < depth; k += kBlockDepth) {
        const int64_t steps = std::min(kBlockDepth, depth - k);
        const AnyRows panels = RowsOf{run.scratch<double>(seat, steps * round_up(columns, width)), steps * width};
        for (int64_t first = 0; first < columns; first += width) {
          if (first + width > columns) std::fill_n(panels.as<double>().row(first / width), panels.stride, 0);
          copy(m.b.from(k, column + first, sizeof(double)), {panels.row(first / width), width, 1},
               {steps, std::min(width, columns - first)});
        }
        typed_.multiply_float64({m.a.from(0, k), panels, m.y.from(0, column), {extent.rows, columns}, steps}, k > 0);
      }
    }
  }

  void run_float32(const EvalContext& c, const Batch& batch) const {
    const auto [rows, columns] = batch.extent;
    const Panels panels(target_, batch.depth, columns, Panels::plain_form(target_, batch.depth, columns));
    const int64_t count = batch.count();
    const auto weights = static_cast<double>(count * panels.size());
    const int threads = c.run().threads_for(target_.product_nanoseconds(weights * static_cast<double>(rows)) +
                                            target_.pass_nanoseconds(weights));
    const ProductGrid grid(rows, rows, target_.kernels.tile_rows, panels, static_cast<int>(ceil_div(threads, count)),
                           panels.columns());
    parallel_for(count * grid.tasks(), threads, [&](int64_t index, int seat) {
      const auto [a, b, y] = batch.at(c, index / grid.tasks());
      multiply_part(a.as<float>(), {reinterpret_cast<const float*>(b.data), b.row_stride, b.column_stride},
                    y.as<float>(), panels, grid.rows_of(index % grid.tasks()), grid.panels_of(index % grid.tasks()),
                    c.run(), seat);
    });
  }

  /// Packs as many panels as stay in the cache, and takes all the rows through them. Rows that do not fit the cache
  /// themselves would come from far away each time, so then it is they that stay, a block at a time, for many panels.
  void multiply_part(ConstRows a, StridedMatrix b, Rows y, const Panels& panels, Range rows, Range which,
                     RunContext& run, int seat) const {
    const bool are_rows_far = rows.size() * panels.depth() > target_.cache_floats;
    const int64_t floats = are_rows_far ? 8 * target_.cache_floats : target_.cache_floats / 4;
    const int64_t together = std::max<int64_t>(1, floats * panels.count() / panels.size());
    for (int64_t first = which.begin; first < which.end; first += together) {
      const Range columns{panels.columns_of(first).begin,
                          panels.columns_of(std::min(first + together, which.end) - 1).end};
      const Panels part(target_, panels.depth(), columns.size(), panels.form());
      auto* packed = run.scratch<float>(seat, part.size());
      pack(target_.kernels, {b.data + columns.begin * b.column_stride, b.row_stride, b.column_stride}, part, packed);
      const int64_t block = rows_per_block(target_, part);
      for (int64_t row = rows.begin; row < rows.end; row += block) {
        multiply(target_,
                 {a.from(row), std::min(block, rows.end - row), packed, part, y.from(row, columns.begin),
                  are_rows_far ? packed : nullptr},
                 part.all());
      }
    }
  }

  const Target& target_;
  const typed::Kernels& typed_;
};

}  // namespace

StepPtr make_step(const Target& target, const MatMul& /*op*/, const Node& node) {
  const DType dtype = node.output().dtype();
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 ? std::make_unique<MatMulStep>(target) : nullptr;
}

}  // namespace runnel::cpu

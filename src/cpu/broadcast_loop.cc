#include "cpu/broadcast_loop.h"

#include <algorithm>
#include <array>

namespace runnel::cpu {

BroadcastLoop::BroadcastLoop(const EvalContext& operands, double nanoseconds)
    : nanoseconds_(nanoseconds), shape_(operands.output().shape()) {
  for (int i = 0; i < operands.size(); ++i) strides_.push_back(Layout::of(operands.input(i)).broadcast(shape_).strides);
  strides_.push_back(operands.output().strides());
  merge_axes(shape_, strides_);
  // A last axis of size 1 has gone, and what is last now may have gaps.
  const auto has_gaps = [](const Strides& strides) { return strides.back() != 0 && strides.back() != 1; };
  if (std::ranges::any_of(strides_, has_gaps)) insert_axis(shape_.rank());
  if (shape_.rank() == 1) insert_axis(0);
  rows_ = shape_.slice(0, shape_.rank() - 1);
  for (int i = 0; i <= operands.size(); ++i) {
    const auto size =
        static_cast<int64_t>(element_size((i < operands.size() ? operands.input(i) : operands.output()).dtype()));
    matrices_.push_back({{nullptr, strides_[i][shape_.rank() - 2], size}, strides_[i].back() == 0});
  }
  constexpr double kNotWorthSharing = 500;
  is_one_small_matrix_ = rows_.rank() == 1 && nanoseconds * static_cast<double>(shape_.count()) < kNotWorthSharing;
}

template <class Offset>
void BroadcastLoop::visit_matrix(const EvalContext& c, const Offset& offset, Extent extent, Visit visit) const {
  const auto at = [&](const Tensor& tensor, size_t operand) {
    AnyOperand matrix = matrices_[operand];
    matrix.rows.data = tensor.data() + offset(operand) * matrix.rows.element_size;
    return matrix;
  };
  std::array<AnyOperand, kMostInputs> inputs;
  for (int i = 0; i < c.size(); ++i) inputs[i] = at(c.input(i), i);
  visit(std::span(inputs).first(c.size()), at(c.output(), c.size()).rows, extent);
}

void BroadcastLoop::run(const EvalContext& c, Visit visit) const {
  constexpr int64_t kPiece = 2048;  // Long rows are shared out too.
  if (is_one_small_matrix_) return visit_matrix(c, [](size_t /*operand*/) { return 0; }, {shape_[0], shape_[1]}, visit);
  const int64_t rows = rows_.count();
  const int64_t columns = shape_.back();
  if (rows * kPiece >= columns) {
    c.run().for_ranges(rows, nanoseconds_ * static_cast<double>(columns),
                       [&](Range part, int /*seat*/) { run_part(c, part, {0, columns}, visit); });
    return;
  }
  c.run().for_ranges(ceil_div(columns, kPiece), nanoseconds_ * static_cast<double>(rows * kPiece),
                     [&](Range part, int /*seat*/) {
                       run_part(c, {0, rows}, {part.begin * kPiece, std::min(part.end * kPiece, columns)}, visit);
                     });
}

void BroadcastLoop::insert_axis(int position) {
  const auto insert = [&](Shape& values) {
    values.push_back(1);
    std::rotate(values.begin() + position, values.end() - 1, values.end());
  };
  insert(shape_);
  std::ranges::for_each(strides_, insert);
}

void BroadcastLoop::run_part(const EvalContext& c, Range rows, Range columns, Visit visit) const {
  for (int64_t row = rows.begin; row < rows.end;) {
    const auto offset = [&](size_t i) {
      return offset_of(row, rows_, strides_[i]) + columns.begin * strides_[i].back();
    };
    const int64_t count = std::min(rows.end - row, rows_.back() - row % rows_.back());
    visit_matrix(c, offset, {count, columns.size()}, visit);
    row += count;
  }
}

}  // namespace runnel::cpu

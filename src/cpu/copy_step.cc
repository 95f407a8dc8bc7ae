#include <algorithm>

#include "cpu/typed_steps.h"

namespace runnel::cpu {
namespace {

/// A copy as a stack of matrices. Their columns are the last axis, and their rows the axis that the source holds
/// contiguously, if that is another.
class CopyLoop {
 public:
  CopyLoop(const Target& target, typed::Copy kernel, const Tensor& from, const Tensor& to)
      : kernel_(kernel), width_(width_of(to)), shape_(from.shape()), strides_{from.strides(), to.strides()} {
    merge_axes(shape_, strides_);
    columns_ = take_axis(shape_.rank() - 1);
    if (!shape_.empty()) take_rows();
    cut_into_pieces(target);
  }

  bool transposes() const { return transposes_; }

  void run(const EvalContext& c) const {
    const Range all_rows{0, rows_.size};
    const Range all_columns{0, columns_.size};
    if (matrices_ * pieces_ == 1) return copy_piece(c, 0, all_rows, all_columns);
    c.run().for_ranges(matrices_ * pieces_, piece_nanoseconds_, [&](Range part, int /*seat*/) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        const Range along{i % pieces_ * piece_, std::min(length(), (i % pieces_ + 1) * piece_)};
        copy_piece(c, i / pieces_, cuts_rows_ ? along : all_rows, cuts_rows_ ? all_columns : along);
      }
    });
  }

 private:
  struct Axis {
    int64_t size = 1;
    std::array<int64_t, 2> strides{};
  };

  Axis take_axis(int axis) {
    const auto take = [&](Shape& values) {
      const int64_t value = values[axis];
      std::rotate(values.begin() + axis, values.begin() + axis + 1, values.end());
      values = values.slice(0, values.rank() - 1);
      return value;
    };
    return {take(shape_), {take(strides_[0]), take(strides_[1])}};
  }

  void take_rows() {
    constexpr int64_t kLeastMatrix = 128;  // That is worth a call of its own.
    const int contiguous = static_cast<int>(std::ranges::find(strides_[0], 1) - strides_[0].begin());
    const bool has_gaps = columns_.strides[0] != 0 && columns_.strides[0] != 1;
    const bool crosses = has_gaps && contiguous < shape_.rank() && shape_[contiguous] * columns_.size >= kLeastMatrix;
    rows_ = take_axis(crosses ? contiguous : shape_.rank() - 1);
    transposes_ = has_gaps && rows_.strides[0] == 1;
  }

  /// Pieces are whole rows of a plain copy, or else whole cache lines along the longer side.
  void cut_into_pieces(const Target& target) {
    constexpr int64_t kPieceElements = 8192;
    matrices_ = shape_.count();
    cuts_rows_ = rows_.size >= columns_.size || (!transposes_ && columns_.size <= kPieceElements);
    const int64_t breadth = cuts_rows_ ? columns_.size : rows_.size;
    piece_ = round_up(ceil_div(kPieceElements, breadth), transposes_ || !cuts_rows_ ? 64 : 1);
    pieces_ = ceil_div(length(), piece_);
    const auto bytes = static_cast<double>(length() * breadth * width_) / static_cast<double>(pieces_);
    piece_nanoseconds_ = target.pass_nanoseconds(bytes / sizeof(float) * (columns_.strides[0] == 1 ? 1 : 2));
  }

  /// Of the side that is cut.
  int64_t length() const { return cuts_rows_ ? rows_.size : columns_.size; }

  void copy_piece(const EvalContext& c, int64_t matrix, Range rows, Range columns) const {
    const auto piece_of = [&](const Tensor& tensor, int side) {
      const int64_t offset = offset_of(matrix, shape_, strides_[side]) + rows.begin * rows_.strides[side] +
                             columns.begin * columns_.strides[side];
      return typed::Matrix{tensor.data() + offset * width_, rows_.strides[side], columns_.strides[side]};
    };
    kernel_(piece_of(c.input(0), 0), piece_of(c.output(), 1), {rows.size(), columns.size()});
  }

  typed::Copy kernel_;
  int64_t width_;
  Shape shape_;  // Of the stack, once the rows and columns have been taken out.
  std::array<Strides, 2> strides_;
  Axis rows_;
  Axis columns_;
  bool transposes_ = false;
  bool cuts_rows_ = false;
  int64_t matrices_ = 0;
  int64_t piece_ = 0;
  int64_t pieces_ = 0;  // In each matrix.
  double piece_nanoseconds_ = 0;
};

class CopyStep final : public Step {
 public:
  explicit CopyStep(const Target& target) : target_(target) {}

  Task prepare(const EvalContext& operands) const override {
    const typed::Copy kernel = typed::kernels_beside(target_.kernels).copy(operands.output().dtype());
    if (kernel == nullptr) return {"copy", [](const EvalContext& c) { copy_elements(c.input(0), c.output()); }};
    const CopyLoop loop(target_, kernel, operands.input(0), operands.output());
    return {loop.transposes() ? "transpose" : "copy", [loop](const EvalContext& c) { loop.run(c); }};
  }

 private:
  const Target& target_;
};

}  // namespace

StepPtr make_copy_step(const Target& target) { return std::make_unique<CopyStep>(target); }

}  // namespace runnel::cpu

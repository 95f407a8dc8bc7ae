#include <algorithm>

#include "cpu/steps.h"

namespace runnel::cpu {
namespace {

/// A copy as a stack of matrices, whose columns are the axis that the source holds closest together.
class CopyLoop {
 public:
  CopyLoop(const Kernels& kernels, const Tensor& from, const Tensor& to)
      : dtype_(from.dtype()), shape_(from.shape()), strides_{from.strides(), to.strides()} {
    merge_axes(shape_, strides_);
    const int last = shape_.rank() - 1;
    const int contiguous = static_cast<int>(std::ranges::find(strides_[0], 1) - strides_[0].begin());
    const bool is_four_bytes = element_size(dtype_) == sizeof(float) && strides_[1].back() == 1;
    const bool is_one_byte = element_size(dtype_) == 1 && strides_[1].back() == 1;
    transposes_ = (is_four_bytes || is_one_byte) && contiguous < last;
    if (is_one_byte && contiguous <= last) byte_kernel_ = transposes_ ? kernels.transpose_codes : kernels.copy_codes;
    if (is_four_bytes && transposes_) kernel_ = kernels.transpose;
    if (is_four_bytes && contiguous == last) kernel_ = kernels.copy;
    if (is_four_bytes && contiguous > last && strides_[0].back() == 2) kernel_ = kernels.copy_every_other;

    columns_ = take_axis(transposes_ ? contiguous : last);
    rows_ = shape_.empty() ? Axis{} : take_axis(shape_.rank() - 1);
  }

  bool transposes() const { return transposes_; }

  void run(const Target& target, const EvalContext& c) const {
    // Pieces along the longer side, of whole cache lines.
    constexpr int64_t kPieceElements = 8192;
    const bool cuts_rows = rows_.size >= columns_.size;
    const int64_t length = std::max(rows_.size, columns_.size);
    const int64_t piece = round_up(ceil_div(kPieceElements, std::min(rows_.size, columns_.size)), 16);
    const int64_t pieces = ceil_div(length, piece);
    const auto elements = static_cast<double>(rows_.size * columns_.size) / static_cast<double>(pieces);
    const double nanoseconds = has_kernel() ? target.pass_nanoseconds(elements * (transposes_ ? 2 : 1)) : elements / 2;
    c.run().for_ranges(shape_.count() * pieces, nanoseconds, [&](Range part, int /*seat*/) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        const Range along{i % pieces * piece, std::min(length, (i % pieces + 1) * piece)};
        copy_piece(c, i / pieces, cuts_rows ? along : Range{0, rows_.size},
                   cuts_rows ? Range{0, columns_.size} : along);
      }
    });
  }

 private:
  struct Axis {
    int64_t size = 1;
    std::array<int64_t, 2> strides{};
  };

  bool has_kernel() const { return kernel_ != nullptr || byte_kernel_ != nullptr; }

  Axis take_axis(int axis) {
    const auto take = [&](Shape& values) {
      const int64_t value = values[axis];
      std::rotate(values.begin() + axis, values.begin() + axis + 1, values.end());
      values = values.slice(0, values.rank() - 1);
      return value;
    };
    return {take(shape_), {take(strides_[0]), take(strides_[1])}};
  }

  void copy_piece(const EvalContext& c, int64_t matrix, Range rows, Range columns) const {
    const auto width = static_cast<int64_t>(element_size(dtype_));
    const auto start = [&](const Tensor& tensor, int side, int64_t row) {
      const int64_t offset = offset_of(matrix, shape_, strides_[side]) + row * rows_.strides[side] +
                             columns.begin * columns_.strides[side];
      return tensor.data() + offset * width;
    };
    if (has_kernel()) {
      const AnyRows from{start(c.input(0), 0, rows.begin), rows_.strides[0], width};
      const AnyRows to{start(c.output(), 1, rows.begin), (transposes_ ? columns_ : rows_).strides[1], width};
      const Extent extent{rows.size(), columns.size()};
      return kernel_ != nullptr ? kernel_(from.as<float>(), to.as<float>(), extent)
                                : byte_kernel_(from.as<uint8_t>(), to.as<uint8_t>(), extent);
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      copy_run(dtype_, start(c.input(0), 0, row), columns_.strides[0], start(c.output(), 1, row), columns_.strides[1],
               columns.size());
    }
  }

  DType dtype_;
  Shape shape_;  // Of the stack, once the rows and columns have been taken out.
  std::array<Strides, 2> strides_;
  Axis rows_;
  Axis columns_;
  bool transposes_;
  void (*kernel_)(ConstRows, Rows, Extent) = nullptr;
  void (*byte_kernel_)(ConstCodeRows, CodeRows, Extent) = nullptr;
};

class CopyStep final : public Step {
 public:
  explicit CopyStep(const Target& target) : target_(target) {}

  Task prepare(const EvalContext& operands) const override {
    const CopyLoop loop(target_.kernels, operands.input(0), operands.output());
    return {loop.transposes() ? "transpose" : "copy", [this, loop](const EvalContext& c) { loop.run(target_, c); }};
  }

 private:
  const Target& target_;
};

}  // namespace

StepPtr make_copy_step(const Target& target) { return std::make_unique<CopyStep>(target); }

}  // namespace runnel::cpu

// How the right-hand matrix of a product is packed.
#pragma once

#include "base/range.h"
#include "cpu/target.h"

namespace runnel::cpu {

/// Panels of a few whole vectors, each [words of depth, width], one after another. Their widths are as even as can be,
/// since a narrow panel runs below the peak.
class Panels {
 public:
  enum class Form : uint8_t {
    kPlain,
    /// For very few columns, each of which lies on its own.
    kColumns,
    /// For few columns and an even depth: two steps of it to a vector.
    kFolded,
    /// For the paired kernel: narrower, scaled by powers of two along both axes.
    kPaired,
    /// For "fast" precision: int16.
    kScaled,
    /// For rows of codes: int8 weights, the same with zero points, and those of a depthwise convolution.
    kCodes,
    kOffsetCodes,
    kCodeColumns,
    /// For rows of floats, with weights as narrow as the model stores them.
    kFloat16,
    kBfloat16,
    kBytes,
    kNibbles,
    /// Both operands are words of two int16, each of which counts as one step of the depth. The result is int32.
    kWords,
    /// No weights at all: `a` holds the int32 sums of a product of codes, which only need finishing.
    kSums,
  };

  /// Narrow codes have a scale for each `scale_depth` steps.
  Panels(const Target& target, int64_t depth, int64_t columns, Form form = Form::kPlain, int64_t scale_depth = 0);

  /// The faster of the forms that are cheap to pack and take their rows as they are, in runs of that length.
  static Form plain_form(const Target& target, int64_t run_length, int64_t columns);
  /// The fastest form for constant weights that are each used on many rows.
  static Form best_form(const Target& target, int64_t depth, int64_t columns);
  /// Of the plain and the folded form, the faster one for constant weights.
  static Form unscaled_form(const Target& target, int64_t run_length, int64_t columns);

  Form form() const { return form_; }
  bool is_paired() const { return is_paired_; }
  bool is_graded() const { return is_graded_; }
  int64_t depth() const { return depth_; }
  int64_t scale_depth() const { return scale_depth_; }
  int64_t words() const { return words_; }
  /// The columns in one vector.
  int64_t lanes() const { return lanes_; }
  int64_t columns() const { return columns_; }
  int64_t padded_columns() const { return round_up(columns_, lanes_); }
  int64_t count() const { return count_; }
  Range all() const { return {0, count_}; }
  /// The floats that the packed matrix takes.
  int64_t size() const { return size_; }
  /// The same without what some forms keep after the panels.
  int64_t body_size() const { return words_ * padded_columns(); }

  Range columns_of(int64_t panel) const { return {first_column(panel), std::min(columns_, first_column(panel + 1))}; }
  int64_t width_of(int64_t panel) const { return first_column(panel + 1) - first_column(panel); }
  int64_t offset_of(int64_t panel) const { return first_column(panel) * words_; }

  /// The depth is summed in blocks, so that a panel's share, the next one's and some rows fit the cache together.
  int64_t blocks() const { return blocks_; }
  Range depth_of(int64_t block) const { return {block * block_depth_, std::min(depth_, (block + 1) * block_depth_)}; }
  Range words_of(int64_t block) const { return {block * block_words_, std::min(words_, (block + 1) * block_words_)}; }

 private:
  int64_t first_column(int64_t panel) const {
    return (panel * narrow_vectors_ + std::min(panel, wide_panels_)) * lanes_;
  }

  int64_t depth_;
  int64_t words_;
  int64_t columns_;
  Form form_;
  bool is_paired_;
  bool is_graded_;
  int64_t scale_depth_;
  int64_t lanes_;
  int64_t count_;
  int64_t narrow_vectors_;
  int64_t wide_panels_;  // The first few, which have one vector more.
  int64_t block_depth_;
  int64_t block_words_;
  int64_t blocks_;
  int64_t size_;
};

/// Calls `visit(weights, first column)` for each panel, as [words, width].
template <class Float, class Visitor>
void for_each_panel(const Panels& panels, Float* packed, const Visitor& visit) {
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    visit(RowsOf<Float>{packed + panels.offset_of(panel), panels.width_of(panel)}, panels.columns_of(panel).begin);
  }
}

/// Any [depth, columns] matrix.
struct StridedMatrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;

  StridedMatrix from_row(int64_t first) const { return {data + first * row_stride, row_stride, column_stride}; }
  StridedMatrix from_column(int64_t first) const { return {data + first * column_stride, row_stride, column_stride}; }
  StridedMatrix transposed() const { return {data, column_stride, row_stride}; }
};

void copy_matrix(const Kernels& kernels, StridedMatrix from, Rows to, Extent extent);

void pack(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed);

/// Gives the weights back, as a dense [depth, columns] matrix.
void unpack(const Panels& panels, const float* packed, float* matrix);

}  // namespace runnel::cpu

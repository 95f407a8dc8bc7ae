#include "cpu/panels.h"

#include <algorithm>

#include "cpu/formats.h"

namespace runnel::cpu {

Panels::Panels(const Target& target, int64_t depth, int64_t columns, Form form, int64_t scale_depth)
    : depth_(depth),
      columns_(columns),
      form_(form),
      scale_depth_(scale_depth),
      lanes_(target.kernels.lanes / format_of(form).lanes_per_column) {
  const Format& format = format_of(form);
  is_paired_ = format.may_pair && target.pairs_products;
  is_graded_ = format.takes_codes && target.kernels.grades_codes;
  words_ = ceil_div(depth, format.depth_per_word);
  const int64_t vectors = ceil_div(columns, lanes_);
  count_ = ceil_div(vectors, format.may_pair ? Kernels::kPairedVectors : target.kernels.panel_vectors);
  narrow_vectors_ = vectors / count_;
  wide_panels_ = vectors % count_;

  constexpr int64_t kGrain = 48;  // Whole triples and whole vectors.
  const int64_t most_depth = format.takes_whole_depth ? depth : target.cache_floats * 3 / 1024 / kGrain * kGrain;
  block_depth_ = round_up(ceil_div(depth, ceil_div(depth, most_depth)), kGrain);
  block_words_ = block_depth_ / format.depth_per_word;
  blocks_ = ceil_div(depth, block_depth_);
  size_ = format.trailer_floats != nullptr ? round_up(body_size() + format.trailer_floats(*this), 16) : body_size();
}

Panels::Form Panels::plain_form(const Target& target, int64_t run_length, int64_t columns) {
  // Summing across the lanes takes about as long as eight more vectors would.
  const bool pays = 2 * columns * (ceil_div(run_length, target.kernels.lanes) + 8) < run_length;
  return pays && columns < target.kernels.lanes ? Form::kColumns : Form::kPlain;
}

Panels::Form Panels::best_form(const Target& target, int64_t depth, int64_t columns) {
  // Scaling a row to int16 costs about what that saves on 12 columns, and on 2,048 multiplies besides.
  if (target.rounds_products && depth >= 24 && depth * (columns - 12) >= 2048) return Form::kScaled;
  // Balancing a row costs about what pairing saves on 24 columns, and finishing a tile what it saves on 16 of depth.
  const bool pays = target.pairs_products && depth >= 48 && columns >= 64 && depth * columns >= 8192;
  // With 16 registers the paired kernel waits for its loads, and saves a tenth at best.
  const bool is_large_enough = target.kernels.lanes > 8 || (depth >= 192 && columns >= 384);
  return pays && is_large_enough ? Form::kPaired : unscaled_form(target, depth, columns);
}

Panels::Form Panels::unscaled_form(const Target& target, int64_t run_length, int64_t columns) {
  const int64_t lanes = target.kernels.lanes;
  const bool saves_lanes = (columns - 1) % lanes < lanes / 2 && columns < 4 * lanes;
  const bool folds =
      target.kernels.multiply_folded != nullptr && run_length % 2 == 0 && (saves_lanes || columns <= lanes);
  return folds ? Form::kFolded : Form::kPlain;
}

void copy_matrix(const Kernels& kernels, StridedMatrix from, Rows to, Extent extent) {
  if (from.column_stride == 1) return kernels.copy({from.data, from.row_stride}, to, extent);
  if (from.row_stride == 1) {
    return kernels.transpose({from.data, from.column_stride}, to, {extent.columns, extent.rows});
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    kernels.copy({from.data + row * from.row_stride, from.column_stride}, {to.row(row), 1}, {extent.columns, 1});
  }
}

void pack(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  format_of(panels.form()).pack(kernels, matrix, panels, packed);
}

void unpack(const Panels& panels, const float* packed, float* matrix) {
  format_of(panels.form()).unpack(panels, packed, matrix);
}

}  // namespace runnel::cpu

#include "cpu/panels.h"

#include <algorithm>

#include "cpu/formats.h"
#include "cpu/formats/paired.h"

namespace runnel::cpu {
Panels::Panels(const Target& target, int64_t depth, int64_t columns, Form form)
    : depth_(depth), columns_(columns), form_(form), lanes_(target.kernels.lanes) {
  const Format& format = format_of(form);
  words_ = ceil_div(depth, format.depth_per_word);
  const int64_t vectors = ceil_div(columns, lanes_);
  count_ = ceil_div(vectors, format.panel_vectors != 0 ? format.panel_vectors : target.kernels.panel_vectors);
  narrow_vectors_ = vectors / count_;
  wide_panels_ = vectors % count_;

  constexpr int64_t kGrain = 48;  // Whole triples and whole vectors.
  const int64_t most_depth = format.takes_codes ? depth : target.cache_floats * 3 / 1024 / kGrain * kGrain;
  block_depth_ = round_up(ceil_div(depth, ceil_div(depth, most_depth)), kGrain);
  block_words_ = block_depth_ / format.depth_per_word;
  blocks_ = ceil_div(depth, block_depth_);
  size_ = format.trailer_floats != nullptr ? round_up(body_size() + format.trailer_floats(*this), 16) : body_size();
}

Panels::Form Panels::best_form(const Target& target, int64_t depth, int64_t columns) {
  // Balancing a row costs about what pairing saves on 24 columns, and finishing a tile what it saves on 16 of depth.
  const bool pays = target.pairs_products && depth >= 48 && columns >= 64 && depth * columns >= 8192;
  return pays ? Form::kPaired : Form::kPlain;
}

void pack(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) {
  for_each_panel(panels, packed, [&](Rows to, int64_t column) {
    const int64_t columns = std::min(to.stride, panels.columns() - column);
    const float* from = matrix.data + column * matrix.column_stride;
    if (columns != to.stride) std::fill_n(to.data, panels.depth() * to.stride, 0);
    if (matrix.column_stride == 1) {
      kernels.copy({from, matrix.row_stride}, to, {panels.depth(), columns});
    } else if (matrix.row_stride == 1) {
      kernels.transpose({from, matrix.column_stride}, to, {columns, panels.depth()});
    } else {
      for (int64_t k = 0; k < panels.depth(); ++k) {
        kernels.copy({from + k * matrix.row_stride, matrix.column_stride}, {to.row(k), 1}, {columns, 1});
      }
    }
  });
  if (panels.is_paired()) balance(kernels, panels, packed);
}

void unpack(const Panels& panels, const float* packed, float* matrix) {
  const Balance<const float> balance(panels, packed);
  const bool is_scaled = panels.is_paired() && *balance.is_balanced != 0;
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    const Range columns = panels.columns_of(panel);
    for (int64_t k = 0; k < panels.depth(); ++k) {
      const float* from = packed + panels.offset_of(panel) + k * panels.width_of(panel) - columns.begin;
      for (int64_t n = columns.begin; n < columns.end; ++n) {
        matrix[k * panels.columns() + n] = is_scaled ? from[n] * balance.factors[k] * balance.scales[n] : from[n];
      }
    }
  }
}

}  // namespace runnel::cpu

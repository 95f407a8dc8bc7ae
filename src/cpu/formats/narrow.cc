// A few rows widen the weights in registers, as they stream by. More rows share a panel that has been widened into the
// cache, and balanced on the way if it is to be paired.
#include "cpu/formats/narrow.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/formats.h"
#include "cpu/formats/paired.h"

namespace runnel::cpu {
namespace {

int64_t per_word(const Panels& panels) { return format_of(panels.form()).depth_per_word; }

/// Of the scales and zero points; none for floats.
int64_t parameter_blocks(const Panels& panels) {
  return panels.scale_depth() > 0 ? ceil_div(panels.depth(), panels.scale_depth()) : 0;
}

int64_t balance_floats(const Panels& panels) { return panels.is_paired() ? kPairedFormat.trailer_floats(panels) : 0; }

int64_t trailer_floats(const Panels& panels) {
  const int64_t parameters = parameter_blocks(panels) * panels.padded_columns();
  return balance_floats(panels) + parameters + ceil_div(parameters, sizeof(float));
}

/// The parameters follow the panels and their `Balance`, panel by panel.
NarrowPanel panel_at(const Panels& panels, const float* packed, int64_t first_column) {
  const int64_t blocks = parameter_blocks(panels);
  const float* scales = packed + panels.body_size() + balance_floats(panels);
  const auto* zero_points = reinterpret_cast<const uint8_t*>(scales + blocks * panels.padded_columns());
  return {packed + first_column * panels.words(), scales + first_column * blocks, zero_points + first_column * blocks,
          blocks > 1 ? panels.scale_depth() / per_word(panels) : panels.words()};
}

int64_t widened_floats(const Panels& panels, Range words) {
  return words.size() * per_word(panels) * panels.width_of(0);
}

/// A row that is padded to whole words, and followed by its sum over each block of the parameters.
int64_t summed_row_floats(const Panels& panels) { return panels.words() * per_word(panels) + parameter_blocks(panels); }

int64_t scratch_floats(const Panels& panels, int64_t rows) {
  const int64_t for_many = round_up(scaled_rows_floats(panels, rows), 16) + widened_floats(panels, panels.words_of(0));
  return std::max(for_many, std::min(rows, kFewRows) * summed_row_floats(panels));
}

void prepare_many_rows(BlockProduct& work) {
  work.panel.run_length = work.product.panels.depth_of(work.block).size();
  kPairedFormat.prepare_rows(work);
}

void widen_and_multiply(BlockProduct& work, int64_t first_column) {
  const Panels& panels = work.product.panels;
  WidenPanel widening{panel_at(panels, work.product.packed, first_column),
                      round_up(work.panel.extent.columns, panels.lanes()), panels.words_of(work.block),
                      work.product.scratch + round_up(scaled_rows_floats(panels, work.product.rows), 16)};
  if (work.panel.row_facts != nullptr) {
    const Balance<const float> balance(panels, work.product.packed);
    widening.row_factors = balance.inverse_factors;
    widening.column_factors = balance.inverse_scales + first_column;
  }
  const NarrowKernels& kernels = *narrow_kernels(work.target.kernels, panels.form());
  work.panel.b = widening.to;
  const bool is_all_paired = work.panel.row_facts != nullptr && !work.has_plain_rows;
  if (kernels.multiply_paired == nullptr || !is_all_paired || work.product.rows <= kFewRows ||
      widening.width == panels.lanes()) {
    kernels.widen(widening);
    return kPairedFormat.multiply_panel(work, first_column);
  }
  aim_at_balance(work, first_column);
  work.panel.widening = &widening;
  kernels.multiply_paired(work.panel);
  work.panel.widening = nullptr;
}

void prepare_few_rows(BlockProduct& work) {
  const Kernels& kernels = work.target.kernels;
  const Panels& panels = work.product.panels;
  const Rows rows{work.product.scratch, summed_row_floats(panels)};
  const int64_t padded_depth = panels.words() * per_word(panels);
  kernels.copy(work.product.a.as<float>(), rows, {work.product.rows, panels.depth()});
  for (int64_t row = 0; row < work.product.rows; ++row) {
    float* x = rows.row(row);
    std::fill(x + panels.depth(), x + padded_depth, 0);
    if (panels.scale_depth() == 0) continue;
    const auto sum = kernels.reduce_rows[static_cast<size_t>(Reduction::kSum)];
    const int64_t last = parameter_blocks(panels) - 1;
    if (last > 0) sum({x, panels.scale_depth()}, {last, panels.scale_depth()}, 1, x + padded_depth);
    sum({x + last * panels.scale_depth(), 0}, {1, panels.depth() - last * panels.scale_depth()}, 1,
        x + padded_depth + last);
  }
  work.panel.a = rows;
}

void multiply_few_rows(BlockProduct& work, int64_t first_column) {
  const NarrowPanel panel = panel_at(work.product.panels, work.product.packed, first_column);
  work.panel.narrow = &panel;
  narrow_kernels(work.target.kernels, work.product.panels.form())->multiply(work.panel);
  work.panel.narrow = nullptr;
}

constexpr Format kFewRowsFormat = {.name = "", .prepare_rows = prepare_few_rows, .multiply_panel = multiply_few_rows};

Format narrow_format(std::string_view name, int64_t depth_per_word) noexcept {
  return {.name = name,
          .depth_per_word = depth_per_word,
          .may_pair = true,
          .time_share = 0.85,
          .trailer_floats = trailer_floats,
          .scratch_floats = scratch_floats,
          .scale_rows = balance_rows,
          .prepare_rows = prepare_many_rows,
          .multiply_panel = widen_and_multiply,
          .for_few_rows = &kFewRowsFormat};
}

void pack_halves(const NarrowMatrix& matrix, const Panels& panels, Range columns, Rows panel) {
  const RowsOf<const uint16_t> from{reinterpret_cast<const uint16_t*>(matrix.weights), panels.depth()};
  const RowsOf<uint16_t> to{reinterpret_cast<uint16_t*>(panel.data), panel.stride};
  for (int64_t k = 0; k < panels.depth(); ++k) {
    for (int64_t n = 0; n < columns.size(); ++n) to.row(k)[n] = from.row(columns.begin + n)[k];
  }
}

template <int kBits>
void pack_codes(const NarrowMatrix& matrix, const Panels& panels, Range columns, float* packed) {
  constexpr int64_t kPerWord = 32 / kBits;
  const uint8_t sign = matrix.is_signed ? 1U << (kBits - 1) : 0;
  const auto as_unsigned = [sign](uint8_t code) -> uint32_t { return (code ^ sign) & ((1U << kBits) - 1); };
  const NarrowPanel panel = panel_at(panels, packed, columns.begin);
  const int64_t width = round_up(columns.size(), panels.lanes());
  const int64_t blocks = parameter_blocks(panels);
  std::vector<uint8_t> codes(panels.words() * kPerWord);
  for (int64_t n = 0; n < columns.size(); ++n) {
    const int64_t column = columns.begin + n;
    std::memcpy(codes.data(), matrix.weights + column * panels.depth(), panels.depth());
    for (int64_t word = 0; word < panels.words(); ++word) {
      uint32_t bits = 0;
      for (int j = 0; j < kPerWord; ++j) bits |= as_unsigned(codes[word * kPerWord + j]) << j * kBits;
      std::memcpy(const_cast<float*>(panel.words) + word * width + n, &bits, sizeof(bits));
    }
    for (int64_t block = 0; block < blocks; ++block) {
      const_cast<float*>(panel.scales)[block * width + n] = matrix.scales[column * blocks + block];
      const_cast<uint8_t*>(panel.zero_points)[block * width + n] =
          as_unsigned(matrix.zero_points[column * blocks + block]);
    }
  }
}

}  // namespace

const Format kFloat16Format = narrow_format("float16", 2);
const Format kBfloat16Format = narrow_format("bfloat16", 2);
const Format kByteFormat = narrow_format("8-bit", 4);
const Format kNibbleFormat = narrow_format("4-bit", 8);

const NarrowKernels* narrow_kernels(const Kernels& kernels, Panels::Form form) {
  if (form < Panels::Form::kFloat16) return nullptr;
  const NarrowKernels& found =
      kernels.narrow.at(static_cast<size_t>(form) - static_cast<size_t>(Panels::Form::kFloat16));
  return found.widen != nullptr ? &found : nullptr;
}

void pack(const Kernels& kernels, const NarrowMatrix& matrix, const Panels& panels, float* packed) {
  std::fill_n(packed, panels.size(), 0);
  for_each_panel(panels, packed, [&](Rows panel, int64_t first) {
    const Range columns{first, std::min(first + panel.stride, panels.columns())};
    if (panels.scale_depth() == 0) return pack_halves(matrix, panels, columns, panel);
    (panels.form() == Panels::Form::kBytes ? pack_codes<8> : pack_codes<4>)(matrix, panels, columns, packed);
  });
  if (!panels.is_paired()) return;

  const Range all_words{0, panels.words()};
  std::vector<float> widened(widened_floats(panels, all_words));
  balance(kernels, panels, packed, [&](int64_t panel) {
    const int64_t width = panels.width_of(panel);
    narrow_kernels(kernels, panels.form())
        ->widen({panel_at(panels, packed, panels.columns_of(panel).begin), width, all_words, widened.data()});
    return Rows{widened.data(), width};
  });
}

}  // namespace runnel::cpu

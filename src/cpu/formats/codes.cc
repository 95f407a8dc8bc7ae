#include "cpu/formats/codes.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/formats.h"
#include "cpu/formats/grading.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kWord = 4;
constexpr int64_t kMostLanes = 16;

/// Those of each panel, and of `Trailer::ones`.
int64_t grade_floats(const Panels& panels) {
  return panels.is_graded() ? (panels.count() + 1) * Grades::size(panels.words()) : 0;
}

/// What follows the panels and their grades. All but the first are there for weights with zero points alone.
template <class Int>
struct Trailer {
  Trailer(const Panels& panels, auto* packed)
      : column_sums(reinterpret_cast<Int*>(packed + panels.body_size() + grade_floats(panels))),
        zero_points(column_sums + panels.padded_columns()),
        sums_of_ones(zero_points + panels.padded_columns()),
        ones(sums_of_ones + kMostLanes) {}

  Int* column_sums;
  Int* zero_points;
  Int* sums_of_ones;
  Int* ones;  ///< A panel of one column, which sums the rows of `a` and leaves out their padding.
};

template <class Word>
GradesOf<Word> grades_of(const Panels& panels, auto* packed, int64_t panel) {
  if (!panels.is_graded()) return {};
  return {reinterpret_cast<Word*>(packed + panels.body_size() + panel * Grades::size(panels.words()))};
}

void aim_at_columns(BlockProduct& work, int64_t first_column) {
  const Product& product = work.product;
  work.panel.column_sums = Trailer<const int32_t>(product.panels, product.packed).column_sums + first_column;
  work.panel.grades = grades_of<const uint32_t>(product.panels, product.packed, first_column / Grades::kColumns);
}

/// Scratch memory begins with a graded panel's plan, and goes on with the sums of the rows.
int64_t plan_floats(const Panels& panels) { return panels.is_graded() ? GradePlan::floats(panels.words()) : 0; }

int64_t sum_floats(const Panels& panels) { return grade_floats(panels) + panels.padded_columns(); }

int64_t offset_trailer_floats(const Panels& panels) {
  return sum_floats(panels) + panels.padded_columns() + kMostLanes + panels.words() * panels.lanes();
}

void multiply_codes(BlockProduct& work, int64_t first_column) {
  const Trailer<const int32_t> trailer(work.product.panels, work.product.packed);
  aim_at_columns(work, first_column);
  work.panel.plan = {work.product.scratch};
  work.panel.column_zero_points = work.panel.row_sums != nullptr ? trailer.zero_points + first_column : nullptr;
  work.target.kernels.multiply_codes(work.panel);
}

bool multiply_row(const Target& target, const Product& product, const TileSteps& steps) {
  const Panels& panels = product.panels;
  const bool has_whole_panels = panels.columns() == panels.count() * target.kernels.panel_vectors * panels.lanes();
  const bool only_rounds =
      steps.sums.encoding->dtype == DType::kUint8 && steps.addend.data == nullptr && steps.table == nullptr;
  const bool stores_floats = steps.sums.encoding->dtype == DType::kFloat32 && steps.scales != nullptr;
  if (!has_whole_panels || !(only_rounds || stores_floats) || !product.runs.empty()) return false;
  PanelProduct p;
  p.a = product.a;
  p.run_length = panels.words();
  p.b = product.packed;
  p.c = product.c;
  p.extent = {1, panels.columns()};
  p.scales = steps.scales;
  p.bias = steps.bias;
  p.addend = steps.addend;
  p.bounds = steps.bounds;
  p.sums = steps.sums;
  p.column_sums = Trailer<const int32_t>(panels, product.packed).column_sums;
  p.grades = grades_of<const uint32_t>(panels, product.packed, 0);
  p.plan = {product.scratch};
  target.kernels.multiply_code_row(p);
  steps.run_program(target.kernels, product.c.as<float>(), 0, p.extent);
  return true;
}

void sum_rows(BlockProduct& work) {
  static constexpr Encoding kAsSums{DType::kInt32};
  const Trailer<const int32_t> trailer(work.product.panels, work.product.packed);
  auto* sums = reinterpret_cast<int32_t*>(work.product.scratch + plan_floats(work.product.panels));
  work.panel.plan = {work.product.scratch};
  PanelProduct p = work.panel;
  p.b = p.upcoming = reinterpret_cast<const float*>(trailer.ones);
  p.c = RowsOf<int32_t>{sums, 1};
  p.extent = {work.product.rows, 1};
  p.sums = {&kAsSums, p.sums.zero_points, nullptr};
  p.column_sums = trailer.sums_of_ones;
  p.grades = grades_of<const uint32_t>(work.product.panels, work.product.packed, work.product.panels.count());
  work.target.kernels.multiply_codes(p);
  work.panel.row_sums = sums;
}

void multiply_columns(BlockProduct& work, int64_t first_column) {
  work.panel.a = work.product.a.from(0, first_column * kWord);
  aim_at_columns(work, first_column);
  work.target.kernels.multiply_code_columns(work.panel);
}

/// Copies some columns as dense rows of int8, each with its runs padded.
void copy_columns(const Kernels& kernels, const CodeMatrix& matrix, Range columns, CodeRows to) {
  const int64_t padded_run = round_up(matrix.run_length, kWord);
  const auto* first = reinterpret_cast<const uint8_t*>(matrix.data) + columns.begin * matrix.column_stride;
  for (int64_t run = 0; run < to.stride / padded_run; ++run) {
    const uint8_t* from = first + run * matrix.run_length * matrix.row_stride;
    const CodeRows part = to.from(0, run * padded_run);
    if (matrix.row_stride == 1) {
      kernels.copy_codes({from, matrix.column_stride}, part, {columns.size(), matrix.run_length});
    } else {
      kernels.transpose_codes({from, matrix.row_stride}, part, {matrix.run_length, columns.size()});
    }
    for (int64_t column = 0; !matrix.is_signed && column < columns.size(); ++column) {
      for (uint8_t& code : std::span(part.row(column), matrix.run_length)) code ^= 0x80;
    }
  }
}

void grade(const Panels& panels, float* packed, int64_t panel, Rows weights) {
  if (!panels.is_graded()) return;
  const GradesOf<uint32_t> grades = grades_of<uint32_t>(panels, packed, panel);
  if (panels.form() == Panels::Form::kCodeColumns) return grade_as_large(weights, panels.words(), grades);
  grade_steps(weights, panels.words(), grades);
}

void pack_ones(const CodeMatrix& matrix, const Panels& panels, const Trailer<int32_t>& trailer) {
  const int64_t padded_run = round_up(matrix.run_length, kWord);
  for (int64_t k = 0; k < panels.depth(); ++k) {
    if (k % padded_run >= matrix.run_length) continue;
    trailer.ones[k / kWord * panels.lanes()] |= 1 << k % kWord * 8;
    ++*trailer.sums_of_ones;
  }
}

}  // namespace

const Format kCodeFormat = {
    .name = "int8",
    .depth_per_word = kWord,
    .takes_codes = true,
    .takes_whole_depth = true,
    .time_share = 0.3,
    .trailer_floats = sum_floats,
    .scratch_floats = [](const Panels& panels, int64_t /*rows*/) { return plan_floats(panels); },
    .multiply_panel = multiply_codes,
    .multiply_row = multiply_row};

const Format kOffsetCodeFormat = {
    .name = "offset int8",
    .depth_per_word = kWord,
    .takes_codes = true,
    .takes_whole_depth = true,
    .time_share = 0.35,
    .trailer_floats = offset_trailer_floats,
    .scratch_floats = [](const Panels& panels, int64_t rows) { return plan_floats(panels) + rows; },
    .prepare_rows = sum_rows,
    .multiply_panel = multiply_codes};

const Format kCodeColumnFormat = {.name = "int8",
                                  .depth_per_word = kWord,
                                  .takes_codes = true,
                                  .takes_whole_depth = true,
                                  .time_share = 0.3,
                                  .trailer_floats = sum_floats,
                                  .multiply_panel = multiply_columns};

void pack(const Kernels& kernels, const CodeMatrix& matrix, const Panels& panels, float* packed) {
  std::fill(packed + panels.offset_of(panels.count() - 1), packed + panels.size(), 0);
  const Trailer<int32_t> trailer(panels, packed);
  std::vector<float> words(panels.words() * panels.width_of(0));
  const CodeRows codes{reinterpret_cast<uint8_t*>(words.data()), panels.depth()};
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    const Range columns = panels.columns_of(panel);
    copy_columns(kernels, matrix, columns, codes);
    const Rows weights{packed + panels.offset_of(panel), panels.width_of(panel)};
    kernels.transpose({words.data(), panels.words()}, weights, {columns.size(), panels.words()});
    grade(panels, packed, panel, weights);
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      int32_t sum = 0;
      for (const uint8_t code : std::span(codes.row(column - columns.begin), codes.stride)) {
        sum += static_cast<int8_t>(code);
      }
      trailer.column_sums[column] = sum;
    }
  }
  if (panels.form() != Panels::Form::kOffsetCodes) return;
  std::transform(matrix.zero_points, matrix.zero_points + panels.columns(), trailer.zero_points,
                 [&](int32_t zero_point) { return zero_point - (matrix.is_signed ? 0 : 128); });
  pack_ones(matrix, panels, trailer);
  grade(panels, packed, panels.count(), {reinterpret_cast<float*>(trailer.ones), panels.lanes()});
}

}  // namespace runnel::cpu

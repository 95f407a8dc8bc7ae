#include "cpu/tile_driver.h"

#include <algorithm>

#include "cpu/formats.h"

namespace runnel::cpu {
namespace {

/// Of one block of a row, as the kernel reads it.
int64_t row_floats(const Panels& panels) {
  const bool is_widened = format_of(panels.form()).for_few_rows != nullptr;
  return (is_widened ? panels.depth_of(0) : panels.words_of(0)).size();
}

/// An odd number of cache lines, so that the rows of a tile use all the cache's sets.
int64_t scaled_stride(const Panels& panels) { return round_up(row_floats(panels), 32) + 16; }

void multiply_block(const Target& target, const Product& product, const Format& format, int64_t block, Range words,
                    Range which, const TileSteps& steps) {
  static constexpr std::array<int64_t, 1> kOneRun = {0};
  const Panels& panels = product.panels;
  const bool is_first = block == 0;
  const bool is_last = words.end == panels.words();
  const auto weights = [&](int64_t panel, int64_t word) {
    return product.packed + panels.offset_of(panel) + word * panels.width_of(panel);
  };

  BlockProduct work(target, product, block);
  PanelProduct& p = work.panel;
  p.a = product.a.from(0, panels.depth_of(block).begin);
  p.runs = product.runs.empty() ? kOneRun : product.runs;
  p.run_length = product.runs.empty() ? words.size() : words.size() / std::ssize(product.runs);
  p.bounds = is_last ? steps.bounds : Bounds{};
  p.sums = steps.sums;
  if (format.prepare_rows != nullptr) format.prepare_rows(work);

  const bool takes_twins = product.rows == 1 && format.takes_twin_panels && target.kernels.takes_twin_panels;
  for (int64_t panel = which.begin; panel < which.end; panel += p.twin != nullptr ? 2 : 1) {
    Range columns = panels.columns_of(panel);
    const bool has_twin = takes_twins && panel + 1 < which.end && panels.columns_of(panel + 1).size() == columns.size();
    if (has_twin) columns.end += columns.size();
    p.b = weights(panel, words.begin);
    p.twin = has_twin ? weights(panel + 1, words.begin) : nullptr;
    p.c = product.c.from(0, columns.begin);
    p.extent = {product.rows, columns.size()};
    p.sums.bias = advanced(steps.sums.bias, columns.begin);
    p.scales = advanced(steps.scales, columns.begin);
    p.bias = is_first ? advanced(steps.bias, columns.begin) : nullptr;
    p.addend = is_first ? steps.addend.from(0, columns.begin) : p.c;
    p.upcoming = p.b;
    if (product.upcoming != nullptr) {
      const float* after_block = is_last ? product.upcoming : weights(which.begin, words.end);
      p.upcoming = panel + 1 < which.end ? weights(panel + 1, words.begin) : after_block;
      p.upcoming_count = words.size() * panels.width_of(panel);
    }
    format.multiply_panel(work, columns.begin);
    if (is_last && steps.program != nullptr) {
      steps.run_program(target.kernels, product.c.as<float>(), columns.begin, p.extent);
    }
  }
  if (steps.table != nullptr) {
    const Range columns{panels.columns_of(which.begin).begin, panels.columns_of(which.end - 1).end};
    const CodeRows codes = product.c.as<uint8_t>().from(0, columns.begin);
    target.kernels.recode(steps.table, codes, codes, {product.rows, columns.size()});
  }
}

}  // namespace

const Format& format_of(Panels::Form form) {
  static constexpr std::array kFormats = {&kPlainFormat,   &kColumnFormat,   &kFoldedFormat,     &kPairedFormat,
                                          &kScaledFormat,  &kCodeFormat,     &kOffsetCodeFormat, &kCodeColumnFormat,
                                          &kFloat16Format, &kBfloat16Format, &kByteFormat,       &kNibbleFormat,
                                          &kWordFormat,    &kSumFormat};
  return *kFormats[static_cast<size_t>(form)];
}

int64_t scaled_rows_floats(const Panels& panels, int64_t rows) {
  constexpr int64_t kFactFloats = sizeof(RowFacts) / sizeof(float);
  return rows * (scaled_stride(panels) + kFactFloats);
}

void use_scaled_rows(BlockProduct& work) {
  const Product& product = work.product;
  work.panel.row_facts = product.facts;
  if (product.facts != nullptr) return;
  const Rows scaled{product.scratch, scaled_stride(product.panels)};
  const ScaleRows rows{work.panel.a.as<float>(),
                       scaled,
                       {product.rows, product.panels.depth_of(work.block).size()},
                       reinterpret_cast<RowFacts*>(scaled.row(product.rows))};
  format_of(product.panels.form()).scale_rows(work.target, product, work.block, rows);
  work.panel.a = scaled;
  work.panel.row_facts = rows.facts;
}

void scale_in_place(const Target& target, Rows a, int64_t rows, const float* packed, const Panels& panels,
                    RowFacts* facts) {
  const auto scale_rows = format_of(panels.form()).scale_rows;
  if (scale_rows != nullptr) {
    scale_rows(target, {a, rows, packed, panels, {}}, 0, {a, a, {rows, panels.depth()}, facts});
  }
}

void TileSteps::run_program(const Kernels& kernels, Rows result, int64_t column, Extent extent) const {
  if (program == nullptr) return;
  const Rows tile = result.from(0, column);
  std::array<Operand, Program::kMostInputs> inputs = {Operand{tile}};
  for (int i = 1; i < program->inputs; ++i) inputs[i] = operands[i].from(first_row, first_column + column);
  program->run(kernels, inputs, tile, extent);
}

std::string kernel_name(const Panels& panels, std::string_view method) {
  const std::string_view form = format_of(panels.form()).name;
  return fmt::format("{}{}{}", form, form.empty() ? "" : " ", method);
}

int64_t scratch_floats(const Panels& panels, int64_t rows) {
  const Format& format = format_of(panels.form());
  return format.scratch_floats != nullptr ? round_up(format.scratch_floats(panels, rows), 16) : 0;
}

void multiply(const Target& target, const Product& product, Range which, const TileSteps& steps) {
  const Panels& panels = product.panels;
  const Format& format = format_of(panels.form());
  const bool is_one_whole_row = product.rows == 1 && which == panels.all() && format.multiply_row != nullptr;
  if (is_one_whole_row && format.multiply_row(target, product, steps)) return;
  if (product.has_few_rows && format.for_few_rows != nullptr) {
    return multiply_block(target, product, *format.for_few_rows, 0, {0, panels.words()}, which, steps);
  }
  for (int64_t block = 0; block < panels.blocks(); ++block) {
    multiply_block(target, product, format, block, panels.words_of(block), which, steps);
  }
}

double product_nanoseconds(const Target& target, const Panels& panels, int64_t rows) {
  const double multiplies = static_cast<double>(rows) * static_cast<double>(panels.depth() * panels.padded_columns());
  return std::max(target.product_nanoseconds(multiplies) * format_of(panels.form()).time_share,
                  target.memory_nanoseconds(static_cast<double>(panels.size())));
}

bool stays_in_cache(const Target& target, const Panels& panels) { return panels.size() <= target.cache_floats * 3 / 8; }

int64_t rows_per_block(const Target& target, const Panels& panels) {
  constexpr int64_t kGrain = 24;  // Whole tiles of either height.
  // With the weights near, few rows keep the input and the result near too. Otherwise each block streams them again.
  const Format& format = format_of(panels.form());
  const bool is_widened = format.for_few_rows != nullptr;
  if (stays_in_cache(target, panels) && !is_widened) return panels.words() <= 64 ? 4 * kGrain : 2 * kGrain;
  return std::max(2 * kGrain, round_up(target.cache_floats * 3 / 8 / row_floats(panels), kGrain));
}

ProductGrid::ProductGrid(int64_t rows, int64_t block_rows, int64_t row_grain, const Panels& panels, int threads,
                         int64_t least_columns)
    : rows_(rows), row_grain_(row_grain), panels_(panels.count()), row_parts_(ceil_div(rows, block_rows)) {
  constexpr int64_t kTasksPerThread = 4;  // Lets the others make up for a thread that is held back.
  if (threads == 1) return;
  // Threads divide the larger operand between them, and each reads all of the other. With enough rows to hide that,
  // though, they divide the rows, which then stay with their cores from one layer to the next.
  constexpr int64_t kEnoughRows = 48;
  const int64_t most_row_parts = ceil_div(rows, row_grain);
  if (rows >= std::min(panels.columns(), kEnoughRows * threads) || row_parts_ > 1) {
    row_parts_ = std::min(round_up(row_parts_, threads), most_row_parts);
  }
  const int64_t needed = ceil_div(threads, row_parts_);
  const int64_t wanted = std::min(ceil_div(threads * kTasksPerThread, row_parts_), panels.columns() / least_columns);
  panel_parts_ = std::min(panels_, std::max(needed, wanted / needed * needed));
  if (tasks() < threads) row_parts_ = std::min(ceil_div(threads, panel_parts_), most_row_parts);
}

}  // namespace runnel::cpu

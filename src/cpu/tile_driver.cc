#include "cpu/tile_driver.h"

#include <algorithm>

namespace runnel::cpu {
namespace {

/// An odd number of cache lines, so that the rows of a tile use all the cache's sets.
int64_t balanced_stride(const Panels& panels) { return round_up(panels.depth_of(0).size(), 32) + 16; }

bool is_balanced(const Panels& panels, const float* packed) {
  return panels.is_paired() && *Balance<const float>(panels, packed).is_balanced != 0;
}

void balance_block(const Target& target, const Product& product, int64_t block, Rows balanced, RowFacts* facts) {
  const Balance<const float> balance(product.panels, product.packed);
  const Range depth = product.panels.depth_of(block);
  target.kernels.balance_rows({product.a.from(0, depth.begin),
                               balanced,
                               {product.rows, depth.size()},
                               balance.factors + depth.begin,
                               balance.pair_factors + depth.begin,
                               facts});
}

/// Rows of zeros, infinities or extreme values go to the plain kernel, each run of them on its own.
void multiply_mixed_rows(const Kernels& kernels, const PanelProduct& all) {
  const auto is_plain = [&](int64_t row) { return all.row_facts[row].scale == 0; };
  for (int64_t first = 0, end = 0; first < all.extent.rows; first = end) {
    while (end < all.extent.rows && is_plain(end) == is_plain(first)) ++end;
    PanelProduct run = all;
    run.a = all.a.from(first);
    run.c = all.c.from(first);
    run.addend = all.addend.from(first);
    run.row_facts += first;
    run.extent.rows = end - first;
    (is_plain(first) ? kernels.multiply_panel : kernels.multiply_paired)(run);
  }
}

void multiply_block(const Target& target, const Product& product, Range which, int64_t block, const TileSteps& steps) {
  static constexpr std::array<int64_t, 1> kOneRun = {0};
  const Panels& panels = product.panels;
  const Range depth = panels.depth_of(block);
  const bool is_first = block == 0;
  const bool is_last = block + 1 == panels.blocks();
  const auto weights = [&](int64_t panel, int64_t k) {
    return product.packed + panels.offset_of(panel) + k * panels.width_of(panel);
  };

  PanelProduct p{};
  p.a = product.a.from(0, depth.begin);
  p.runs = product.runs.empty() ? kOneRun : product.runs;
  p.run_length = product.runs.empty() ? depth.size() : depth.size() / std::ssize(product.runs);
  p.bounds = is_last ? steps.bounds : Bounds{};
  p.row_facts = product.facts;
  const bool pairs = is_balanced(panels, product.packed);
  if (pairs && product.facts == nullptr) {
    const Rows balanced{product.scratch, balanced_stride(panels)};
    auto* facts = reinterpret_cast<RowFacts*>(balanced.row(product.rows));
    balance_block(target, product, block, balanced, facts);
    p.a = balanced;
    p.row_facts = facts;
  }
  const bool is_mixed =
      pairs && std::ranges::count(p.row_facts, p.row_facts + product.rows, 0.0F, &RowFacts::scale) != 0;

  for (int64_t panel = which.begin; panel < which.end; ++panel) {
    const Range columns = panels.columns_of(panel);
    p.b = weights(panel, depth.begin);
    p.c = product.c.from(0, columns.begin);
    p.extent = {product.rows, columns.size()};
    p.bias = is_first && steps.bias != nullptr ? steps.bias + columns.begin : nullptr;
    p.addend = is_first ? steps.addend.from(0, columns.begin) : ConstRows(p.c);
    p.upcoming = p.b;
    if (product.upcoming != nullptr) {
      const float* after_block = is_last ? product.upcoming : weights(which.begin, depth.end);
      p.upcoming = panel + 1 < which.end ? weights(panel + 1, depth.begin) : after_block;
      p.upcoming_count = depth.size() * panels.width_of(panel);
    }
    if (pairs) {
      const Balance<const float> balance(panels, product.packed);
      p.scales = balance.scales + columns.begin;
      p.column_pair_sums = balance.pair_sums.row(block) + columns.begin;
      is_mixed ? multiply_mixed_rows(target.kernels, p) : target.kernels.multiply_paired(p);
    } else {
      target.kernels.multiply_panel(p);
    }
    if (is_last) steps.run_program(target.kernels, product.c, columns.begin, p.extent);
  }
}

}  // namespace

TileSteps TileSteps::from(int64_t row, int64_t column) const {
  TileSteps part = *this;
  if (bias != nullptr) part.bias += column;
  part.addend = addend.from(row, column);
  for (int i = 1; program != nullptr && i < program->inputs; ++i) part.operands[i] = operands[i].from(row, column);
  return part;
}

void TileSteps::run_program(const Kernels& kernels, Rows result, int64_t first_column, Extent extent) const {
  if (program == nullptr) return;
  const Rows tile = result.from(0, first_column);
  std::array<Operand, Program::kMostInputs> inputs = {Operand{tile}};
  for (int i = 1; i < program->inputs; ++i) inputs[i] = operands[i].from(0, first_column);
  program->run(kernels, inputs, tile, extent);
}

int64_t scratch_floats(const Panels& panels, int64_t rows) {
  constexpr int64_t kFactFloats = sizeof(RowFacts) / sizeof(float);
  return panels.is_paired() ? round_up(rows * (balanced_stride(panels) + kFactFloats), 16) : 0;
}

void balance_in_place(const Target& target, Rows a, int64_t rows, const float* packed, const Panels& panels,
                      RowFacts* facts) {
  if (is_balanced(panels, packed)) balance_block(target, {a, rows, packed, panels, {}}, 0, a, facts);
}

void multiply(const Target& target, const Product& product, Range which, const TileSteps& steps) {
  for (int64_t block = 0; block < product.panels.blocks(); ++block)
    multiply_block(target, product, which, block, steps);
}

double product_nanoseconds(const Target& target, const Panels& panels, int64_t rows) {
  constexpr double kPairedShare = 0.75;
  const auto weights = static_cast<double>(panels.size());
  const double arithmetic = target.product_nanoseconds(static_cast<double>(rows) * weights);
  return std::max(arithmetic * (panels.is_paired() ? kPairedShare : 1), Target::memory_nanoseconds(weights));
}

bool stays_in_cache(const Target& target, const Panels& panels) { return panels.size() <= target.cache_floats * 3 / 8; }

int64_t rows_per_block(const Target& target, const Panels& panels) {
  constexpr int64_t kGrain = 24;  // Whole tiles of either height.
  // With the weights near, few rows keep the input and the result near too. Otherwise each block streams them again.
  if (stays_in_cache(target, panels)) return panels.depth() <= 64 ? 4 * kGrain : 2 * kGrain;
  return std::max(2 * kGrain, round_up(target.cache_floats * 3 / 8 / panels.depth_of(0).size(), kGrain));
}

ProductGrid::ProductGrid(int64_t rows, int64_t block_rows, int64_t row_grain, const Panels& panels, int threads,
                         int64_t least_columns)
    : rows_(rows), row_grain_(row_grain), panels_(panels.count()), row_parts_(ceil_div(rows, block_rows)) {
  constexpr int64_t kTasksPerThread = 4;  // Lets the others make up for a thread that is held back.
  if (threads == 1) return;
  // Threads divide the larger operand between them, and each reads all of the other.
  const int64_t most_row_parts = ceil_div(rows, row_grain);
  if (rows >= panels.columns() || row_parts_ > 1) row_parts_ = std::min(round_up(row_parts_, threads), most_row_parts);
  const int64_t needed = ceil_div(threads, row_parts_);
  const int64_t wanted = std::min(ceil_div(threads * kTasksPerThread, row_parts_), panels.columns() / least_columns);
  panel_parts_ = std::min(panels_, std::max(needed, wanted / needed * needed));
  if (tasks() < threads) row_parts_ = std::min(ceil_div(threads, panel_parts_), most_row_parts);
}

}  // namespace runnel::cpu

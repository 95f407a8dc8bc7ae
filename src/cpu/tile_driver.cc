#include "cpu/tile_driver.h"

#include <algorithm>

namespace runnel::cpu {
namespace {

/// The depth that is summed in one go: a panel's share, the next one's and a block of rows must fit the cache together.
int64_t block_depth(const Target& target, int64_t depth) {
  const int64_t most = target.cache_floats * 3 / 16 / 64;
  return ceil_div(depth, ceil_div(depth, most));
}

}  // namespace

void pack_panels(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, Range which, float* packed) {
  for (int64_t panel = which.begin; panel < which.end; ++panel) {
    const Range columns = panels.columns_of(panel);
    const float* from = matrix.data + columns.begin * matrix.column_stride;
    const Rows to{packed + panels.offset_of(panel), panels.width_of(panel)};
    if (columns.size() != to.stride) std::fill_n(to.data, panels.depth() * to.stride, 0);
    if (matrix.column_stride == 1) {
      kernels.copy({from, matrix.row_stride}, to, {panels.depth(), columns.size()});
    } else if (matrix.row_stride == 1) {
      kernels.transpose({from, matrix.column_stride}, to, {columns.size(), panels.depth()});
    } else {
      for (int64_t k = 0; k < panels.depth(); ++k) {
        kernels.copy({from + k * matrix.row_stride, matrix.column_stride}, {to.row(k), 1}, {columns.size(), 1});
      }
    }
  }
}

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

void multiply(const Target& target, const Product& product, Range which, const TileSteps& steps) {
  const Panels& panels = product.panels;
  const int64_t most_depth = block_depth(target, panels.depth());
  const auto block_of = [&](int64_t panel, int64_t k) {
    return product.packed + panels.offset_of(panel) + k * panels.width_of(panel);
  };
  for (int64_t k = 0; k < panels.depth(); k += most_depth) {
    const int64_t depth = std::min(most_depth, panels.depth() - k);
    const bool is_first = k == 0;
    const bool is_last = k + depth == panels.depth();
    for (int64_t panel = which.begin; panel < which.end; ++panel) {
      const Range columns = panels.columns_of(panel);
      const Rows c = product.c.from(0, columns.begin);
      const float* b = block_of(panel, k);
      const int64_t size = depth * panels.width_of(panel);
      // After the last block comes whatever follows it in memory, which is usually what the caller needs next.
      const float* upcoming = is_last ? b + size : block_of(which.begin, k + depth);
      if (panel + 1 < which.end) upcoming = block_of(panel + 1, k);
      target.kernels.multiply_panel({
          .a = product.a.from(0, k),
          .b = b,
          .c = c,
          .extent = {product.rows, columns.size()},
          .depth = depth,
          .bias = is_first && steps.bias != nullptr ? steps.bias + columns.begin : nullptr,
          .addend = is_first ? steps.addend.from(0, columns.begin) : ConstRows(c),
          .bounds = is_last ? steps.bounds : Bounds{},
          .upcoming = product.is_cold ? upcoming : b,
          .upcoming_count = product.is_cold ? size : 0,
      });
      if (is_last) steps.run_program(target.kernels, product.c, columns.begin, {product.rows, columns.size()});
    }
  }
}

bool stays_in_cache(const Target& target, const Panels& panels) { return panels.size() <= target.cache_floats * 3 / 8; }

int64_t rows_per_block(const Target& target, const Panels& panels) {
  constexpr int64_t kGrain = 24;  // Whole tiles of either height.
  // With the weights near, few rows keep the input and the result near too. Otherwise each block streams them again.
  if (stays_in_cache(target, panels)) return panels.depth() <= 64 ? 4 * kGrain : 2 * kGrain;
  return std::max(2 * kGrain, round_up(target.cache_floats * 3 / 8 / block_depth(target, panels.depth()), kGrain));
}

ProductGrid::ProductGrid(int64_t rows, int64_t block_rows, int64_t row_grain, const Panels& panels, int threads,
                         bool shares_rows)
    : rows_(rows), row_grain_(row_grain), panels_(panels.count()), row_parts_(ceil_div(rows, block_rows)) {
  constexpr int64_t kTasksPerThread = 4;  // Lets the others make up for a thread that is held back.
  if (threads == 1) return;
  // Threads divide the larger operand between them, and each reads all of the other.
  const int64_t most_row_parts = ceil_div(rows, row_grain);
  if (rows >= panels.columns() || row_parts_ > 1) row_parts_ = std::min(round_up(row_parts_, threads), most_row_parts);
  const int64_t wanted = shares_rows ? threads * kTasksPerThread : threads;
  panel_parts_ = std::min(panels_, ceil_div(wanted, row_parts_));
  while (panel_parts_ < panels_ && (tasks() % threads != 0 || panels_ % panel_parts_ != 0) && shares_rows)
    ++panel_parts_;
  if (tasks() < threads) row_parts_ = std::min(ceil_div(threads, panel_parts_), most_row_parts);
}

}  // namespace runnel::cpu

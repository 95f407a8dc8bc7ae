// The one driver behind every product: matrix products, convolutions, Winograd's, attention and recurrent layers.
#pragma once

#include <array>

#include "base/range.h"
#include "cpu/program.h"
#include "cpu/target.h"

namespace runnel::cpu {

/// How the right-hand matrix is packed: as panels of a few whole vectors, each [depth, width], one after another. Their
/// widths are as even as can be, since a narrow panel runs below the peak.
class Panels {
 public:
  Panels(const Kernels& kernels, int64_t depth, int64_t columns)
      : depth_(depth),
        columns_(columns),
        lanes_(kernels.lanes),
        count_(ceil_div(columns, lanes_ * kernels.panel_vectors)) {}

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t count() const { return count_; }
  Range all() const { return {0, count_}; }
  /// The floats that all panels take.
  int64_t size() const { return depth_ * round_up(columns_, lanes_); }

  Range columns_of(int64_t panel) const { return part_of(columns_, count_, panel, lanes_); }
  int64_t width_of(int64_t panel) const { return round_up(columns_of(panel).size(), lanes_); }
  int64_t offset_of(int64_t panel) const { return columns_of(panel).begin * depth_; }

 private:
  int64_t depth_;
  int64_t columns_;
  int64_t lanes_;
  int64_t count_;
};

/// Any [depth, columns] matrix.
struct StridedMatrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// Packs some of the panels into their places in `packed`.
void pack_panels(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, Range which, float* packed);

/// What happens to a finished tile while it is in registers or the nearest cache, in this order.
struct TileSteps {
  const float* bias = nullptr;
  ConstRows addend{};
  Bounds bounds{};
  /// Its input 0 is the tile.
  const Program* program = nullptr;
  std::array<Operand, Program::kMostInputs> operands{};

  /// The steps for the part of the result that starts there.
  TileSteps from(int64_t row, int64_t column) const;

  /// Runs the program, if there is one, on that part of the result.
  void run_program(const Kernels& kernels, Rows result, int64_t first_column, Extent extent) const;
};

struct Product {
  ConstRows a;
  int64_t rows;
  const float* packed;
  Panels panels;
  Rows c;
  /// Whether the panels are still in far memory, so that each should be fetched while the one before is multiplied.
  bool is_cold = false;
};

/// Computes the columns of `which` panels on this thread. Each element is summed in an order that depends on the depth
/// alone, so how a product is cut into calls never changes its bits.
void multiply(const Target& target, const Product& product, Range which, const TileSteps& steps = {});

/// How many rows of `a` to take through all panels at a time.
int64_t rows_per_block(const Target& target, const Panels& panels);

/// Whether all panels stay in a core's cache from one block of rows to the next.
bool stays_in_cache(const Target& target, const Panels& panels);

/// Blocks of rows by parts of the panels, with consecutive tasks on the same rows.
class ProductGrid {
 public:
  /// `shares_rows` tells that fetching a block of rows costs little, so that several threads may each do it.
  ProductGrid(int64_t rows, int64_t block_rows, int64_t row_grain, const Panels& panels, int threads, bool shares_rows);

  int64_t tasks() const { return row_parts_ * panel_parts_; }
  Range rows_of(int64_t task) const { return part_of(rows_, row_parts_, task / panel_parts_, row_grain_); }
  Range panels_of(int64_t task) const { return part_of(panels_, panel_parts_, task % panel_parts_); }
  int64_t most_rows() const { return ceil_div(ceil_div(rows_, row_grain_), row_parts_) * row_grain_; }

 private:
  int64_t rows_;
  int64_t row_grain_;
  int64_t panels_;
  int64_t row_parts_;
  int64_t panel_parts_ = 1;
};

}  // namespace runnel::cpu

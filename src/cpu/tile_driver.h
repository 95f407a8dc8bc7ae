// The one driver behind every product: matrix products, convolutions, Winograd's, attention and recurrent layers.
#pragma once

#include "cpu/panels.h"
#include "cpu/program.h"

namespace runnel::cpu {

/// What happens to a finished tile while it is in registers or the nearest cache, in this order.
struct TileSteps {
  /// Of a product of codes alone, like the table.
  SumSteps sums{};
  const float* scales = nullptr;
  const float* bias = nullptr;
  AnyRows addend{};
  Bounds bounds{};
  const uint8_t* table = nullptr;
  /// Its input 0 is the tile. The others are for the whole result, of which this is the part from that row and column.
  const Program* program = nullptr;
  const Operand* operands = nullptr;
  int64_t first_row = 0;
  int64_t first_column = 0;

  /// The steps for the part of the result that starts there.
  TileSteps from(int64_t row, int64_t column) const {
    return {sums.from(row, column),
            advanced(scales, column),
            advanced(bias, column),
            addend.from(row, column),
            bounds,
            table,
            program,
            operands,
            first_row + row,
            first_column + column};
  }

  /// Runs the program, if there is one, on that part of the result.
  void run_program(const Kernels& kernels, Rows result, int64_t column, Extent extent) const;
};

/// So few rows wait for the weights, however they are multiplied.
inline constexpr int64_t kFewRows = 7;

struct Product {
  AnyRows a;
  int64_t rows;
  const float* packed;
  const Panels& panels;
  AnyRows c;
  /// What is multiplied after this, if it is still in far memory. Then the panels are taken to be there too, and each
  /// is fetched while the one before is multiplied.
  const float* upcoming = nullptr;
  /// With one block, and unless the form scales its rows, a row of `a` may lie in runs of equal length, which start at
  /// these offsets.
  std::span<const int64_t> runs{};
  /// `scratch_floats` of memory, or else the result of `scale_in_place`.
  float* scratch = nullptr;
  const RowFacts* facts = nullptr;
  /// Whether the whole product, of which this may be a part, has no more than `kFewRows`.
  bool has_few_rows = false;
};

/// As in "paired product".
std::string kernel_name(const Panels& panels, std::string_view method);

int64_t scratch_floats(const Panels& panels, int64_t rows);

/// Readies rows once for several calls of `multiply` on panels of one block.
void scale_in_place(const Target& target, Rows a, int64_t rows, const float* packed, const Panels& panels,
                    RowFacts* facts);

/// Computes the columns of `which` panels on this thread. An element depends on its own row and column alone, so how a
/// product is cut into calls never changes its bits.
void multiply(const Target& target, const Product& product, Range which, const TileSteps& steps = {});

/// About how long `multiply` takes on all panels, if they come from far memory.
double product_nanoseconds(const Target& target, const Panels& panels, int64_t rows);

/// How many rows of `a` to take through all panels at a time.
int64_t rows_per_block(const Target& target, const Panels& panels);

/// Whether all panels stay in a core's cache from one block of rows to the next.
bool stays_in_cache(const Target& target, const Panels& panels);

/// Blocks of rows by parts of the panels, with consecutive tasks on the same rows.
class ProductGrid {
 public:
  /// Each task fetches its own rows. `least_columns` is how many columns make that worth it for the sake of balance.
  ProductGrid(int64_t rows, int64_t block_rows, int64_t row_grain, const Panels& panels, int threads,
              int64_t least_columns);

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

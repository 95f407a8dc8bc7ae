// What the tile driver needs to know of each form of packed weights.
#pragma once

#include <string_view>

#include "cpu/tile_driver.h"

namespace runnel::cpu {

/// One block of a product's depth, on its way through the panels.
struct BlockProduct {
  BlockProduct(const Target& on, const Product& whole, int64_t index) : target(on), product(whole), block(index) {}

  const Target& target;
  const Product& product;
  int64_t block;
  /// The driver fills in what all forms share.
  PanelProduct panel;
  bool has_plain_rows = false;
};

/// Any function but `multiply_panel` may be null.
struct Format {
  std::string_view name;
  /// The steps of the depth that four bytes of a panel hold.
  int64_t depth_per_word = 1;
  int64_t lanes_per_column = 1;
  /// Whether `a` holds codes.
  bool takes_codes = false;
  /// Whether the sums stay in registers to the end, so that the depth is one block.
  bool takes_whole_depth = false;
  /// Whether the panels are as narrow as the paired kernel takes them, and balanced on processors that pair.
  bool may_pair = false;
  /// Whether `multiply_panel` passes on `PanelProduct::twin`.
  bool takes_twin_panels = false;
  /// Of the time that the plain kernel takes for as many multiplies.
  double time_share = 1;

  /// What follows the panels in memory.
  int64_t (*trailer_floats)(const Panels& panels) = nullptr;
  /// For the forms that are made from float32.
  void (*pack)(const Kernels& kernels, StridedMatrix matrix, const Panels& panels, float* packed) = nullptr;
  void (*unpack)(const Panels& panels, const float* packed, float* matrix) = nullptr;

  int64_t (*scratch_floats)(const Panels& panels, int64_t rows) = nullptr;
  /// Scales each row's share of one block for the kernel.
  void (*scale_rows)(const Target& target, const Product& product, int64_t block, const ScaleRows& rows) = nullptr;
  /// Runs once for all the panels.
  void (*prepare_rows)(BlockProduct& work) = nullptr;
  void (*multiply_panel)(BlockProduct& work, int64_t first_column) = nullptr;
  /// Takes a product of one row through all the panels at once, or returns false.
  bool (*multiply_row)(const Target& target, const Product& product, const TileSteps& steps) = nullptr;
  /// `prepare_rows` and `multiply_panel` for few rows, which take the whole depth at once.
  const Format* for_few_rows = nullptr;
};

extern const Format kPlainFormat;
extern const Format kColumnFormat;
extern const Format kFoldedFormat;
extern const Format kPairedFormat;
extern const Format kScaledFormat;
extern const Format kCodeFormat;
extern const Format kOffsetCodeFormat;
extern const Format kCodeColumnFormat;
extern const Format kFloat16Format;
extern const Format kBfloat16Format;
extern const Format kByteFormat;
extern const Format kNibbleFormat;
extern const Format kWordFormat;
extern const Format kSumFormat;

const Format& format_of(Panels::Form form);

/// For formats with `scale_rows`: points the panel's product at scaled rows, in this much scratch memory.
void use_scaled_rows(BlockProduct& work);
int64_t scaled_rows_floats(const Panels& panels, int64_t rows);

}  // namespace runnel::cpu

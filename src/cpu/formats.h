// What the tile driver needs to know of each form of packed weights.
#pragma once

#include <string_view>

#include "cpu/tile_driver.h"

namespace runnel::cpu {

/// One block of a product's depth, on its way through the panels.
struct BlockProduct {
  const Target& target;
  const Product& product;
  int64_t block;
  /// The driver fills in what all forms share.
  PanelProduct panel{};
  bool has_plain_rows = false;
};

struct Format {
  std::string_view name;
  /// The steps of the depth that four bytes of a panel hold.
  int64_t depth_per_word = 1;
  /// Whether `a` holds codes. Their sums stay in registers over the whole depth.
  bool takes_codes = false;
  /// 0 for as many as the plain kernel takes.
  int64_t panel_vectors = 0;
  /// Of the time that the plain kernel takes for as many multiplies.
  double time_share = 1;

  /// What follows the panels in memory. This and the next two may be null.
  int64_t (*trailer_floats)(const Panels& panels) = nullptr;
  int64_t (*scratch_floats)(const Panels& panels, int64_t rows) = nullptr;
  /// Runs once for all the panels.
  void (*prepare_rows)(BlockProduct& work) = nullptr;
  void (*multiply_panel)(BlockProduct& work, int64_t first_column) = nullptr;
};

extern const Format kPairedFormat;
extern const Format kCodeFormat;
extern const Format kOffsetCodeFormat;
extern const Format kCodeColumnFormat;

const Format& format_of(Panels::Form form);

}  // namespace runnel::cpu

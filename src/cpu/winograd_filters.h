// A convolution's filters as Winograd's method multiplies them: a packed matrix for each point.
#pragma once

#include "cpu/panels.h"

namespace runnel::cpu {

/// In the order of `Kernels::winograd`, and then of `CodeWinogradKernels::tiles`.
enum class WinogradWay : uint8_t { kSmallSquares, kLargeSquares, kLines, kCodes2x2, kCodes2x4, kCodes4x4 };

/// For floats.
inline constexpr std::array kWinogradWays = {WinogradWay::kSmallSquares, WinogradWay::kLargeSquares,
                                             WinogradWay::kLines};

/// Plain filters are a dense [window rows, window columns, input channels, channels] here.
struct WinogradFilters {
  /// The columns that are taken through all the points and back to pixels together.
  static constexpr int64_t kBandColumns = 64;

  const Target* target;
  WinogradWay way;
  int64_t window_rows;
  int64_t window_columns;
  int64_t input_channels;
  int64_t channels;

  bool operator==(const WinogradFilters&) const = default;

  bool takes_codes() const { return way >= WinogradWay::kCodes2x2; }
  /// The first for floats, and the second for codes.
  const WinogradKernels& scheme() const { return target->kernels.winograd[static_cast<size_t>(way)]; }
  const CodeWinogradKernels::Tiles& code_scheme() const {
    return target->kernels.code_winograd.tiles[static_cast<size_t>(way) - kWinogradWays.size()];
  }
  /// Of one tile.
  Extent outputs() const;
  int64_t points() const;
  /// Of each point's matrix.
  Panels panels() const;

  void pack(const float* plain, Rows by_point, int threads) const;
  /// For codes: from centred weights, as [channels, 3, 3, input channels].
  void pack_codes(const int32_t* centred, Rows by_point) const;
  /// Gives the plain filters back, to within rounding.
  void unpack(ConstRows by_point, float* plain) const;
};

}  // namespace runnel::cpu

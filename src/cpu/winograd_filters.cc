#include "cpu/winograd_filters.h"

#include <algorithm>
#include <vector>

#include "base/thread_pool.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kAbsent = -1;

/// The taps that are transformed together: a whole square, or each triple of each row. A piece makes as much of the
/// depth as the input has channels.
std::vector<std::vector<int64_t>> pieces_of(const WinogradFilters& filters) {
  if (filters.way != WinogradWay::kLines) return {{0, 1, 2, 3, 4, 5, 6, 7, 8}};
  std::vector<std::vector<int64_t>> pieces;
  for (int64_t row = 0; row < filters.window_rows; ++row) {
    for (int64_t column = 0; column < round_up(filters.window_columns, 3); ++column) {
      if (column % 3 == 0) pieces.emplace_back();
      pieces.back().push_back(column < filters.window_columns ? row * filters.window_columns + column : kAbsent);
    }
  }
  return pieces;
}

/// The transforms write whole vectors.
int64_t with_room(const WinogradFilters& filters, int64_t floats) {
  const int64_t lanes = filters.target->kernels.lanes;
  return floats + (filters.channels % lanes != 0 ? lanes : 0);
}

}  // namespace

Extent WinogradFilters::outputs() const {
  if (takes_codes()) return code_scheme().outputs;
  return {way == WinogradWay::kLines ? 1 : scheme().outputs, scheme().outputs};
}

int64_t WinogradFilters::points() const {
  const auto [rows, columns] = outputs();
  return (way == WinogradWay::kLines ? 1 : rows + 2) * (columns + 2);
}

Panels WinogradFilters::panels() const {
  if (takes_codes()) return {*target, input_channels / 2, channels, Panels::Form::kWords};
  const int64_t depth = (way == WinogradWay::kLines ? window_rows * ceil_div(window_columns, 3) : 1) * input_channels;
  const Panels best(*target, depth, channels, Panels::best_form(*target, depth, channels));
  if (best.form() != Panels::Form::kPaired || best.blocks() == 1) return best;
  // Rows of several blocks are balanced anew for each band, so one band's columns must make up for that.
  return {*target, depth, channels, Panels::best_form(*target, depth, std::min(channels, kBandColumns))};
}

void WinogradFilters::pack(const float* plain, Rows by_point, int threads) const {
  const Panels layout = panels();
  const int64_t tap_size = input_channels * channels;
  const int64_t floats = layout.depth() * channels;

  // Each point's matrix is made where it will lie, if it fits there, and packed from a copy.
  const int64_t room = with_room(*this, floats);
  Buffer spare;
  const Rows made = layout.size() >= room ? by_point : Rows{spare.reserve<float>(points() * room), room};
  const std::vector<float> zeros(window_columns % 3 != 0 ? tap_size : 0);
  int64_t done = 0;
  for (const std::vector<int64_t>& piece : pieces_of(*this)) {
    std::vector<const float*> taps;
    taps.reserve(piece.size());
    for (const int64_t tap : piece) taps.push_back(tap != kAbsent ? plain + tap * tap_size : zeros.data());
    scheme().transform_filters(taps.data(), tap_size, made.from(0, done));
    done += tap_size;
  }

  std::vector<Buffer> copies(threads);
  parallel_for(points(), threads, [&](int64_t point, int seat) {
    auto* copy = copies[seat].reserve<float>(floats);
    std::copy_n(made.row(point), floats, copy);
    cpu::pack(target->kernels, {copy, channels, 1}, layout, by_point.row(point));
  });
}

void WinogradFilters::pack_codes(const int32_t* centred, Rows by_point) const {
  const Panels layout = panels();
  const Tensor transformed = Tensor::empty(DType::kFloat32, {points(), channels * layout.depth()});
  const Rows words = rows_of(transformed);
  for (int64_t channel = 0; channel < channels; ++channel) {
    code_scheme().transform_filters({centred + channel * 9 * input_channels, input_channels}, input_channels,
                                    words.from(0, channel * layout.depth()));
  }
  for (int64_t point = 0; point < points(); ++point) {
    cpu::pack(target->kernels, {words.row(point), 1, layout.depth()}, layout, by_point.row(point));
  }
}

void WinogradFilters::unpack(ConstRows by_point, float* plain) const {
  const Panels layout = panels();
  const int64_t tap_size = input_channels * channels;
  const Tensor matrices = Tensor::empty(DType::kFloat32, {points(), layout.depth() * channels});
  std::vector<const float*> runs;
  for (int64_t point = 0; point < points(); ++point) {
    cpu::unpack(layout, by_point.row(point), rows_of(matrices).row(point));
    runs.push_back(rows_of(matrices).row(point));
  }

  for (const std::vector<int64_t>& piece : pieces_of(*this)) {
    const Tensor taps = Tensor::empty(DType::kFloat32, {std::ssize(piece), with_room(*this, tap_size)});
    scheme().recover_filters(runs.data(), tap_size, rows_of(taps));
    for (int64_t i = 0; i < std::ssize(piece); ++i) {
      if (piece[i] != kAbsent) std::copy_n(rows_of(taps).row(i), tap_size, plain + piece[i] * tap_size);
    }
    for (const float*& run : runs) run += tap_size;
  }
}

}  // namespace runnel::cpu

// The sliding window of convolution and pooling.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/dim.h"

namespace runnel {

/// The window along one spatial axis.
struct WindowAxis {
  enum class Padding : uint8_t {
    kExplicit,
    /// As stated, and the last window may also hang over the end, provided that it starts before the padding does.
    kRoundUp,
    /// Whatever makes the output the input's size over the stride, rounded up. An odd one goes at the end.
    kSameUpper,
    kSameLower,
  };

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  Padding padding = Padding::kExplicit;
  /// An input that is shorter than the window by less than a stride still gives one position. ONNX Runtime and Paddle
  /// size pools so, by rounding toward zero, and their models rely on it.
  bool tolerates_short_input = false;

  bool operator==(const WindowAxis&) const = default;

  /// The distance that one window covers.
  int64_t span() const { return (size - 1) * dilation + 1; }
  /// The input position of a window's tap, which may lie in the padding.
  int64_t position(int64_t window, int64_t tap) const { return window * stride + tap * dilation - pad_before; }
  /// Whether each output position reads only the same position of the input.
  bool is_pointwise() const { return size == 1 && stride == 1 && pad_before == 0 && pad_after == 0; }

  /// Also checks the attributes.
  Dim output_size(const Dim& input) const;
  /// With the padding as numbers.
  WindowAxis resolved(int64_t input) const;
};

using Window = std::vector<WindowAxis>;

/// The shape of a channels-last image, [batch, spatial..., channels], after the window has slid over it.
Dims windowed_shape(const Window& window, const Dims& image, const Dim& channels);

Window resolved(const Window& window, const Shape& image);
Shape window_shape(const Window& window);

/// For each tap of the window at `position`, the pixel that it reads within one image, or -1 outside.
void find_taps(const Window& resolved_window, const Shape& image, const Shape& position, std::vector<int64_t>& pixels);

/// As in "3x3 stride 2x2".
std::string to_string(const Window& window);

}  // namespace runnel

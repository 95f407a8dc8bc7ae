#include "ops/window.h"

#include <algorithm>

#include "base/error.h"
#include "base/range.h"

namespace runnel {

Dim WindowAxis::output_size(const Dim& input) const {
  constexpr int64_t kLargest = INT32_MAX;
  require(std::min({size, stride, dilation}) >= 1 && std::min(pad_before, pad_after) >= 0 &&
              std::max({size, stride, dilation, pad_before, pad_after}) <= kLargest,
          "a window cannot have the size {}, stride {}, dilation {} and padding {} and {}", size, stride, dilation,
          pad_before, pad_after);
  if (padding == Padding::kSameUpper || padding == Padding::kSameLower) return ceil_div(input, stride);

  const Dim room = input + pad_before + pad_after - span();
  const bool rounds_up = padding == Padding::kRoundUp;
  Dim count = (rounds_up ? ceil_div(room, stride) : floor_div(room, stride)) + 1;
  const bool may_be_short = stride > 1 && span() > pad_before + pad_after + 1;
  if (tolerates_short_input && may_be_short && !provably_less(room, 1 - stride)) count = max(count, min(input, 1));
  require(!provably_less(count, 1) || input == 0, "a window that spans {} does not fit an axis of size {}", span(),
          input);
  if (input == 0) count = max(count, 0);  // The padding alone may hold windows.
  return rounds_up ? min(count, ceil_div(input + pad_before, stride)) : count;
}

WindowAxis WindowAxis::resolved(int64_t input) const {
  if (padding != Padding::kSameUpper && padding != Padding::kSameLower) return *this;
  const int64_t total = std::max<int64_t>((ceil_div(input, stride) - 1) * stride + span() - input, 0);
  const int64_t before = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  return {size, stride, dilation, before, total - before};
}

Dims windowed_shape(const Window& window, const Dims& image, const Dim& channels) {
  require(image.size() == window.size() + 2, "a window of {} axes needs an input of {}, but it has {}", window.size(),
          window.size() + 2, image.size());
  Dims shape = image;
  for (size_t axis = 0; axis < window.size(); ++axis) shape[axis + 1] = window[axis].output_size(image[axis + 1]);
  shape.back() = channels;
  return shape;
}

Window resolved(const Window& window, const Shape& image) {
  Window result;
  for (const WindowAxis& axis : window) result.push_back(axis.resolved(image[static_cast<int>(result.size()) + 1]));
  return result;
}

Shape window_shape(const Window& window) {
  Shape shape;
  for (const WindowAxis& axis : window) shape.push_back(axis.size);
  return shape;
}

void find_taps(const Window& resolved_window, const Shape& image, const Shape& position, std::vector<int64_t>& pixels) {
  constexpr int64_t kMostTaps = 1 << 26;  // Padding lets a tiny model ask for any number.
  pixels.assign(1, 0);
  for (int axis = 0; axis < position.rank(); ++axis) {
    const WindowAxis& along = resolved_window[axis];
    const int64_t extent = image[axis + 1];
    require(along.size <= kMostTaps / std::ssize(pixels), "a window cannot have more than {} taps", kMostTaps);
    pixels.resize(pixels.size() * along.size);
    for (int64_t i = std::ssize(pixels) - 1; i >= 0; --i) {  // Backwards, since it grows in place.
      const int64_t outer = pixels[i / along.size];
      const int64_t at = along.position(position[axis], i % along.size);
      pixels[i] = outer < 0 || at < 0 || at >= extent ? -1 : outer * extent + at;
    }
  }
}

std::string to_string(const Window& window) {
  std::string text = join(window, "x", [](const WindowAxis& axis) { return axis.size; });
  for (const auto& [name, member] : {std::pair("stride", &WindowAxis::stride), {"dilation", &WindowAxis::dilation}}) {
    const auto get = [field = member](const WindowAxis& axis) { return axis.*field; };
    if (std::ranges::count(window, 1, get) != std::ssize(window)) {
      text += fmt::format(" {} {}", name, join(window, "x", get));
    }
  }
  return text;
}

}  // namespace runnel

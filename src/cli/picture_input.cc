#include "cli/picture_input.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/elements.h"
#include "base/error.h"
#include "base/strided.h"
#include "cli/numbers.h"
#include "ops/resize.h"
#include "runnel/quantization.hpp"

namespace runnel::cli {
namespace {

constexpr float kWhite = 255;

struct Size {
  int64_t height;
  int64_t width;

  bool operator==(const Size&) const = default;
};

std::string to_string(const Size& size) { return fmt::format("{}x{}", size.width, size.height); }

/// What the model wants.
struct Target {
  Shape shape;
  Size size{};
  int64_t channels = 1;
  bool channels_last = false;
};

/// Rows of pixels, each a few levels from 0 to 255.
struct Image {
  Size size;
  int64_t channels;
  std::vector<float> levels;

  Image(Size image_size, int64_t count)
      : size(image_size), channels(count), levels(Shape{size.height, size.width, count}.count()) {}

  float* row(int64_t y) { return levels.data() + y * size.width * channels; }
};

int64_t rounded_size(double size) { return std::max<int64_t>(1, std::llround(size)); }

bool may_be_channels(const AxisInfo& axis) { return axis.size == 1 || axis.size == 3 || axis.size == 4; }

/// A letter for each axis: N for the batch, C for channels, and P for all the pixels of a grey square in one row.
std::string_view guess_layout(const std::vector<AxisInfo>& axes) {
  if (axes.size() == 4) {
    if (may_be_channels(axes[1])) return "NCHW";
    if (may_be_channels(axes[3])) return "NHWC";
    return axes[1].size ? "" : "NCHW";
  }
  if (axes.size() == 3) {
    if (axes[2].size == 3 || axes[2].size == 4) return "HWC";
    if (may_be_channels(axes[0])) return "CHW";
    return axes[2].size == 1 ? "HWC" : "NHW";
  }
  if (axes.size() != 2) return "";
  if (!axes[1].size || axes[0].size.value_or(1) != 1) return "HW";
  const int64_t side = rounded_size(std::sqrt(*axes[1].size));
  return side * side == axes[1].size ? "NP" : "";
}

Target find_target(const TensorInfo& input, Size original) {
  const std::vector<AxisInfo> axes = input.shape.value_or(std::vector<AxisInfo>(4));
  const std::string_view layout = guess_layout(axes);
  require(input.kind == TensorInfo::Kind::kTensor && is_number(input.dtype) && !layout.empty() &&
              std::ranges::count(axes, 0, &AxisInfo::size) == 0,
          "input \"{}\" takes {}, which is not a picture", input.name, input);
  const auto has = [&](char letter) { return layout.find(letter) != std::string_view::npos; };
  const auto declared = [&](char letter) { return has(letter) ? axes[layout.find(letter)].size : std::nullopt; };

  Target target{
      .shape = {}, .channels = has('C') ? declared('C').value_or(3) : 1, .channels_last = layout.ends_with('C')};
  // A free side keeps the picture's proportions.
  const double aspect = static_cast<double>(original.width) / static_cast<double>(original.height);
  target.size.height = declared('H').value_or(declared('W') ? rounded_size(*declared('W') / aspect) : original.height);
  target.size.width = declared('W').value_or(rounded_size(target.size.height * aspect));
  if (has('P')) target.size.height = target.size.width = rounded_size(std::sqrt(*declared('P')));

  for (const char letter : layout) {
    const int64_t if_free = letter == 'H'   ? target.size.height
                            : letter == 'W' ? target.size.width
                            : letter == 'C' ? target.channels
                                            : 1;
    target.shape.push_back(declared(letter).value_or(if_free));
  }
  return target;
}

/// As grey, RGB or RGBA. Where alpha has no place, the picture is laid on white.
Image with_channels(const Tensor& pixels, int64_t channels) {
  constexpr float kSamplesPerLevel = 257;
  const int64_t stored = pixels.dim(2);
  const auto* sample = pixels.data<uint16_t>();
  Image image({pixels.dim(0), pixels.dim(1)}, channels);
  for (auto level = image.levels.begin(); level != image.levels.end(); sample += stored) {
    std::array<float, 4> rgba{};
    rgba[3] = stored % 2 == 0 ? sample[stored - 1] / kSamplesPerLevel : kWhite;
    const float opacity = channels == 4 ? 1 : rgba[3] / kWhite;
    for (int c = 0; c < 3; ++c) rgba[c] = std::lerp(kWhite, sample[stored < 3 ? 0 : c] / kSamplesPerLevel, opacity);
    if (channels == 1 && stored >= 3) rgba[0] = 0.299F * rgba[0] + 0.587F * rgba[1] + 0.114F * rgba[2];
    level = std::copy_n(rgba.begin(), channels, level);
  }
  return image;
}

/// Bicubic, as in Pillow, which prepared the pictures that most models were trained on.
Image resized_along(const Image& image, int axis, int64_t length) {
  const Resize filter{.axes = {axis},
                      .mode = Resize::Mode::kCubic,
                      .cubic_coefficient = -0.5,
                      .exclude_outside = true,
                      .antialias = true};
  const AxisSplit from({image.size.height, image.size.width, image.channels}, axis);
  const ResizeTaps taps = filter.taps(0, from.size, length, nullptr, nullptr);
  Image result(axis == 0 ? Size{length, image.size.width} : Size{image.size.height, length}, image.channels);
  for (int64_t run = 0; run < from.outer * length; ++run) {
    const std::span sums(result.levels.data() + run * from.inner, from.inner);
    const int64_t first_tap = run % length * taps.count;
    for (int64_t tap = first_tap; tap < first_tap + taps.count; ++tap) {
      const float* source = image.levels.data() + from.index(run / length, taps.positions[tap]);
      for (float& sum : sums) sum += static_cast<float>(taps.weights[tap]) * *source++;
    }
    for (float& sum : sums) sum = std::clamp(sum, 0.0F, kWhite);
  }
  return result;
}

/// The image in the middle of a black frame, which may be larger or smaller.
Image centred(Image image, Size frame) {
  Image result(frame, image.channels);
  const Size shared{std::min(frame.height, image.size.height), std::min(frame.width, image.size.width)};
  const auto start_of = [&](Image& in, int64_t y) {
    return in.row(y + (in.size.height - shared.height) / 2) + (in.size.width - shared.width) / 2 * in.channels;
  };
  for (int64_t y = 0; y < shared.height; ++y) {
    std::copy_n(start_of(image, y), shared.width * image.channels, start_of(result, y));
  }
  return result;
}

Image fitted(Image image, Size frame, PictureOptions::Fit fit, std::vector<std::string>& steps) {
  using enum PictureOptions::Fit;
  Size size = frame;
  if (fit != kStretch) {
    const double down = static_cast<double>(frame.height) / static_cast<double>(image.size.height);
    const double across = static_cast<double>(frame.width) / static_cast<double>(image.size.width);
    const double scale = fit == kCrop ? std::max(down, across) : std::min(down, across);
    size = {rounded_size(image.size.height * scale), rounded_size(image.size.width * scale)};
  }
  if (size != image.size) {
    steps.push_back(fmt::format("{} to {}", fit == kStretch ? "stretched" : "scaled", to_string(size)));
    image = resized_along(resized_along(image, 1, size.width), 0, size.height);
  }
  if (size == frame) return image;
  steps.push_back(fmt::format("{} to {}", fit == kCrop ? "cropped" : "padded with black", to_string(frame)));
  return centred(std::move(image), frame);
}

/// element = (level / divisor - mean) / deviation, by channel.
struct Scaling {
  double divisor = 1;
  std::vector<double> mean;
  std::vector<double> deviation;

  double apply(double level, int64_t channel) const {
    const auto at = [channel](const std::vector<double>& values, double absent) {
      return values.empty() ? absent : values[channel % values.size()];
    };
    return (level / divisor - at(mean, 0)) / at(deviation, 1);
  }
};

std::string describe(const Scaling& scaling) {
  const auto list = [](const std::vector<double>& values) {
    return values.size() == 1 ? join(values) : "[" + join(values) + "]";
  };
  std::string text = scaling.divisor == 1 ? "pixel" : "pixel / 255";
  if (!scaling.mean.empty()) text += " - " + list(scaling.mean);
  if (scaling.deviation.empty()) return text;
  return fmt::format("{} / {}", scaling.mean.empty() ? text : "(" + text + ")", list(scaling.deviation));
}

/// Eight-bit inputs take the pixels themselves, unless the user says what numbers the model wants.
bool is_quantized_for(const TensorInfo& input, const PictureOptions& options) {
  const bool is_scaled = options.raw || !options.mean.empty() || !options.deviation.empty();
  return !input.quantization.scale.empty() && (is_scaled || bit_width(input.dtype) != 8);
}

Scaling choose_scaling(const TensorInfo& input, int64_t channels, const PictureOptions& options) {
  if (!is_float(input.dtype) && !is_quantized_for(input, options)) {
    require(options.mean.empty() && options.deviation.empty(),
            "input \"{}\" takes {} and states no scale, so --mean and --std cannot be applied", input.name, input);
    return {1, input.dtype == DType::kInt8 ? std::vector{128.0} : std::vector<double>(), {}};
  }
  for (const size_t count : {options.mean.size(), options.deviation.size()}) {
    require(count <= 1 || std::cmp_equal(count, channels), "--mean or --std has {} numbers, but input \"{}\" has {}",
            count, input.name, counted(channels, "channel"));
  }
  require(std::ranges::count(options.deviation, 0) == 0, "--std cannot be 0");
  return {options.raw ? 1 : kWhite, options.mean, options.deviation};
}

std::string_view channel_names(int64_t channels, bool bgr = false) {
  constexpr std::array kNames = {"grey", "grey with alpha", "RGB", "RGBA"};
  if (bgr && channels >= 3) return channels == 3 ? "BGR" : "BGRA";
  return kNames.at(channels - 1);
}

}  // namespace

Tensor picture_to_input(const Picture& picture, const TensorInfo& input, const PictureOptions& options,
                        std::vector<std::string>& steps) {
  const Size original{picture.pixels.dim(0), picture.pixels.dim(1)};
  const int64_t stored_channels = picture.pixels.dim(2);
  const Target target = find_target(input, original);
  const Scaling scaling = choose_scaling(input, target.channels, options);

  steps.push_back(fmt::format("{} {}", to_string(original), channel_names(stored_channels)));
  if (picture.was_turned) steps.emplace_back("turned upright");
  if (stored_channels % 2 == 0 && target.channels != 4) steps.emplace_back("laid on white");
  const std::string_view wanted = channel_names(target.channels, options.bgr);
  if (wanted != channel_names(stored_channels)) steps.push_back(fmt::format("as {}", wanted));
  const Image image = fitted(with_channels(picture.pixels, target.channels), target.size, options.fit, steps);
  steps.push_back(describe(scaling));
  const bool is_quantized = is_quantized_for(input, options);
  if (is_quantized) steps.emplace_back("quantized");

  // A batch of fixed size gets the picture in every row.
  const int64_t area = target.size.height * target.size.width;
  std::vector<double> elements(target.shape.count());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const int64_t channel = (target.channels_last ? i : i / area) % target.channels;
    const int64_t pixel = (target.channels_last ? i / target.channels : i) % area;
    const int64_t source = wanted.starts_with("BGR") && channel < 3 ? 2 - channel : channel;
    const double element = scaling.apply(image.levels[pixel * target.channels + source], channel);
    elements[i] = is_float(input.dtype) || is_quantized ? element : std::round(element);
  }
  if (is_quantized) return quantize(input, tensor_of(DType::kFloat32, target.shape, elements));
  return tensor_of(input.dtype, target.shape, elements);
}

}  // namespace runnel::cli

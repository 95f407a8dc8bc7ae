// What convolutions and pools share.
#pragma once

#include <array>
#include <cstring>

#include "tflite/call.h"

namespace runnel::tflite {

struct Window {
  bool pads_to_same;
  Integers strides;
  Integers dilations = Integers(strides.size(), 1);

  template <class Options>
  static Window of(const Options& options) {
    Window window{options.padding() == schema::Padding::SAME, {options.stride_h(), options.stride_w()}};
    if constexpr (requires { options.dilation_h(); }) window.dilations = {options.dilation_h(), options.dilation_w()};
    if constexpr (requires { options.stride_d(); }) {
      window.strides.insert(window.strides.begin(), options.stride_d());
      window.dilations.insert(window.dilations.begin(), options.dilation_d());
    }
    return window;
  }

  /// MediaPipe's options are a C struct of int32 fields, of which the first three are these.
  static Window of_mediapipe(std::span<const int32_t> fields) { return {fields[0] == 1, {fields[2], fields[1]}}; }

  /// Of the images that it slides over.
  int rank() const { return static_cast<int>(strides.size()) + 2; }

  Attributes attributes() const {
    return {{"auto_pad", pads_to_same ? "SAME_UPPER" : "VALID"}, {"strides", strides}, {"dilations", dilations}};
  }

  /// The padding of each axis of an image of these sizes. Half of it, rounded down, goes before the image.
  Expr total_padding(const Expr& sizes, const Expr& span) const {
    Writer& writer = *sizes.writer;
    if (!pads_to_same) return writer.list(Integers(strides.size(), 0));
    return maximum(span - modulo(sizes - 1, writer.list(strides)) - 1, 0);
  }
};

template <size_t Count>
std::array<int32_t, Count> mediapipe_options(const Call& call) {
  std::array<int32_t, Count> fields{};
  const Bytes bytes = call.custom_options();
  require(bytes.size() >= sizeof(fields), "its options have {} bytes, but need {}", bytes.size(), sizeof(fields));
  std::memcpy(fields.data(), bytes.data(), sizeof(fields));
  return fields;
}

}  // namespace runnel::tflite

#pragma once

#include "graph/graph.h"

namespace runnel {

/// The bytes of a BMP, JPEG, JPEG 2000, PNG, PNM, TIFF or WebP file as uint8 [height, width, (red, green, blue)].
struct DecodeImage {
  static constexpr std::string_view kName = "DecodeImage";

  bool operator==(const DecodeImage&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

// Between real numbers and their quantized codes. Input 1 is a float32 scale and input 2 a zero point of the codes'
// type, and both broadcast with input 0. Rounding goes to the nearest code, ties to even, and saturates.
//
// A quantized product is MatMul or Conv on int32 codes less their zero points, an int32 bias, and Requantize.
#pragma once

#include "graph/graph.h"

namespace runnel {

/// x / scale + zero point, with the division in float32.
struct Quantize {
  static constexpr std::string_view kName = "Quantize";
  /// Whether codes that are 8-bit floats saturate too.
  bool saturate = true;

  bool operator==(const Quantize&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// (code - zero point) * scale, as float32.
struct Dequantize {
  static constexpr std::string_view kName = "Dequantize";

  bool operator==(const Dequantize&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// sum * scale + zero point for int32 sums, with the product in float32.
struct Requantize {
  static constexpr std::string_view kName = "Requantize";

  bool operator==(const Requantize&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

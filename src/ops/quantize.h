// Between real numbers and their quantized codes. Input 1 is a float32 scale and input 2 a zero point of the codes'
// type, and both broadcast with input 0. Rounding goes to the nearest code, ties to even, and saturates.
// Among integer codes, NaN gets the lowest.
//
// A quantized product is MatMul or Conv on centred codes, an int32 bias, and Dequantize or Requantize.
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
  static constexpr Traits kTraits{.lazy = true};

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

/// code - zero point, as int32. The zero point is input 1.
struct Centre {
  static constexpr std::string_view kName = "Centre";
  static constexpr Traits kTraits{.lazy = true};

  bool operator==(const Centre&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Between int8 and uint8 codes that stand for the same numbers, once the zero point is flipped too: 128 apart.
struct FlipSign {
  static constexpr std::string_view kName = "FlipSign";

  bool operator==(const FlipSign&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// The codes of 4 or 2 bits that each uint8 holds, from the low bits up, as uint4 along a new last axis.
struct SplitBytes {
  static constexpr std::string_view kName = "SplitBytes";
  int bits;

  bool operator==(const SplitBytes&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Any function of uint8 codes. Input 1 is its table of 256 codes.
struct Recode {
  static constexpr std::string_view kName = "Recode";
  static constexpr int64_t kCodes = 256;

  bool operator==(const Recode&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

}  // namespace runnel

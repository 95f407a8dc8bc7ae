// What all the spellings of quantized arithmetic share.
#pragma once

#include "onnx/call.h"

namespace runnel::onnx {

/// Codes, with a float32 scale and a zero point that broadcast with them.
struct Quantized {
  Wire codes;
  Wire scale;
  Wire zero_point;

  /// A scale or zero point that is null is 1 or 0. One with a single element stands for the whole tensor, and a longer
  /// vector runs along `axis`.
  static Quantized of(Wire codes, Wire scale, Wire zero_point, int axis);
  /// From three consecutive inputs.
  static Quantized at(const Call& call, int first, int axis = -1);
  /// As DynamicQuantizeLinear does it: uint8 codes that span the tensor's own range.
  static Quantized dynamically(Wire x);

  Wire real() const;
  /// The codes less the zero point, as int32.
  Wire centred() const;
};

/// The matrix product, from exact sums.
Wire real_product(const Quantized& a, const Quantized& b);

/// To the scale and the zero point in two consecutive inputs. Without a zero point, the codes are `fallback`.
Wire quantize(const Call& call, Wire x, int scale, DType fallback);

/// The same for the exact sums of a product, whose unit is `unit`.
Wire requantize(const Call& call, Wire sums, Wire unit, int scale, DType fallback);

/// The unsigned codes of `bits` each that the words along the last axis hold, from the low bits up.
Wire unpack_bits(Wire words, int64_t bits);

}  // namespace runnel::onnx

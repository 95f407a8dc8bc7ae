// Quantized tensors, in the two spellings that devices run in integers. Where a file gives scales for activations, an
// operator is DequantizeLinear, the float operator and QuantizeLinear. Where only its weights are quantized (a
// "hybrid" operator), activations are quantized as they come, and the product is MatMulInteger or ConvInteger.
#pragma once

#include "tflite/call.h"

namespace runnel::tflite {

/// Codes, with a scale and a zero point that broadcast with them.
struct Codes {
  Expr values;
  Expr scale;
  Expr zero_point;

  /// With the file's parameters: scalars, or vectors along `quantization_of(tensor).axis`.
  static Codes stored(const Expr& values, const TensorDef& tensor);
  /// As LiteRT's hybrid operators do: to int8, with one range over `axes`.
  static Codes dynamic(const Expr& numbers, const Integers& axes, bool asymmetric);

  /// `axis` is where parameters that are vectors run along.
  Expr real(int64_t axis = 0) const { return node("DequantizeLinear", {values, scale, zero_point}, {{"axis", axis}}); }
};

// These two leave alone a tensor that is not quantized.
Expr decode(const Expr& codes, const TensorDef& tensor);
Expr encode(const Expr& numbers, const TensorDef& tensor);

/// For an operand whose integers are codes whatever their width.
Expr decode_any(const Expr& codes, const TensorDef& tensor);

/// The nearest numbers that have a code.
inline Expr round_to(const Expr& numbers, const TensorDef& tensor) { return decode(encode(numbers, tensor), tensor); }

/// Whether an operator has float activations and quantized weights.
bool is_hybrid(const Call& call, int activations, int weights);

/// The weights of a hybrid operator or an integer LSTM: int8, with no zero point.
Codes symmetric_weights(const Call& call, int index);

/// Filters as numbers, with their axes in `order`, of which `channels` then holds the outputs.
Expr real_filters(const Call& call, int index, const Integers& order, int64_t channels);

/// Null if it is left out. An integer bias counts in units of the product of its operands' scales, as in LiteRT,
/// whatever scale it states itself.
Expr real_bias(const Call& call, int bias, int activations, int weights);

/// The weights of one or more dense layers side by side, as [inputs, outputs].
class Matrix {
 public:
  /// Each of `inputs` is stored as [outputs, inputs].
  Matrix(const Call& call, const std::vector<int>& inputs);

  /// Quantizes each row of `x` if the weights are quantized.
  Expr times(const Expr& x, bool asymmetric) const;
  Expr times(const Codes& x) const;

 private:
  Expr values_;
  Expr scales_;  // Null for floats.
};

/// The real product of int32 sums.
inline Expr scale_sums(const Expr& sums, const Expr& a, const Expr& b) { return as_float32(sums) * (a * b); }

}  // namespace runnel::tflite

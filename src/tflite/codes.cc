#include "tflite/codes.h"

#include "base/elements.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

/// One number as a scalar, and several as a vector.
template <class T>
Shape parameter_shape(const std::vector<T>& values) {
  return values.size() == 1 ? Shape() : Shape{std::ssize(values)};
}

Expr scale_constant(Writer& writer, const std::vector<float>& scales) {
  return writer.constant(Tensor::of(scales, parameter_shape(scales)));
}

Expr zero_point_constant(Writer& writer, const Integers& values, DType dtype) {
  return writer.constant(tensor_of(dtype, parameter_shape(values), values));
}

}  // namespace

Codes Codes::stored(const Expr& values, const TensorDef& tensor) {
  require(has_scale(tensor), "tensor \"{}\" has no scale", tensor.name);
  Writer& writer = *values.writer;
  const Quantization parameters = quantization_of(tensor);
  // Kernels take whole bytes.
  const bool is_narrow = bit_width(tensor.dtype) < 8;
  const DType dtype = is_narrow ? DType::kInt8 : tensor.dtype;
  return {is_narrow ? cast(values, dtype) : values, scale_constant(writer, parameters.scale),
          zero_point_constant(writer, parameters.zero_point, dtype)};
}

Codes Codes::dynamic(const Expr& numbers, const Integers& axes, bool asymmetric) {
  const auto scale_for = [](const Expr& range, double steps) {
    return where(greater(range, 0), range / steps, scalar_like(range, 1));
  };
  Codes codes;
  if (asymmetric) {
    const Expr low = minimum(reduce("ReduceMin", numbers, axes), scalar_like(numbers, 0));
    codes.scale = scale_for(maximum(reduce("ReduceMax", numbers, axes), 0) - low, UINT8_MAX);
    codes.zero_point = node("QuantizeLinear", {node("Neg", {low}), codes.scale,
                                               numbers.writer->constant(Tensor::scalar<int8_t>(INT8_MIN))});
  } else {
    codes.scale = scale_for(reduce("ReduceMax", node("Abs", {numbers}), axes), INT8_MAX);
    codes.zero_point = numbers.writer->constant(Tensor::scalar<int8_t>(0));
  }
  codes.values = node("QuantizeLinear", {numbers, codes.scale, codes.zero_point});
  return codes;
}

Expr decode(const Expr& codes, const TensorDef& tensor) {
  return is_quantized(tensor) ? decode_any(codes, tensor) : codes;
}

Expr decode_any(const Expr& codes, const TensorDef& tensor) {
  if (!has_scale(tensor)) return codes;
  const Codes stored = Codes::stored(codes, tensor);
  return tensor.dtype == DType::kInt64 ? as_float32(codes) * stored.scale : stored.real(quantization_of(tensor).axis);
}

Expr encode(const Expr& numbers, const TensorDef& tensor) {
  if (!is_quantized(tensor)) return numbers;
  const Quantization parameters = quantization_of(tensor);
  Writer& writer = *numbers.writer;
  return node("QuantizeLinear",
              {numbers, scale_constant(writer, parameters.scale),
               zero_point_constant(writer, parameters.zero_point, tensor.dtype)},
              {{"axis", parameters.axis}});
}

bool is_hybrid(const Call& call, int activations, int weights) {
  return is_float(call.input_tensor(activations).dtype) && is_integer(call.input_tensor(weights).dtype);
}

Codes symmetric_weights(const Call& call, int index) {
  const TensorDef& tensor = call.input_tensor(index);
  Codes codes = Codes::stored(call.input(index), tensor);
  // Old converters labelled these as uint8.
  if (tensor.dtype == DType::kUint8) codes.values = reinterpret(codes.values, DType::kUint8, DType::kInt8);
  codes.zero_point = {};
  return codes;
}

Expr real_filters(const Call& call, int index, const Integers& order, int64_t channels) {
  const TensorDef& tensor = call.input_tensor(index);
  if (!is_quantized(tensor)) return transpose(call.real(index), order);
  Codes codes = Codes::stored(call.input(index), tensor);
  codes.values = transpose(codes.values, order);
  return codes.real(channels);
}

Expr real_bias(const Call& call, int bias, int activations, int weights) {
  if (!call.has_input(bias)) return {};
  Expr stored = flatten(call.input(bias));
  const TensorDef& x = call.input_tensor(activations);
  if (!is_quantized(x) || !is_quantized(call.input_tensor(weights))) return stored;
  std::vector<float> units = call.input_tensor(weights).quantization.scale;
  for (float& unit : units) unit *= x.quantization.scale[0];
  const TensorDef& tensor = call.input_tensor(bias);
  return decode_any(stored,
                    {tensor.name, tensor.type, tensor.dtype, {static_cast<int32_t>(units.size())}, {}, {units}});
}

Matrix::Matrix(const Call& call, const std::vector<int>& inputs) {
  Exprs values;
  Exprs scales;
  for (const int index : inputs) {
    if (!is_quantized(call.input_tensor(index))) {
      values.push_back(call.real(index));
      continue;
    }
    const Codes codes = symmetric_weights(call, index);
    values.push_back(codes.values);
    scales.push_back(expand(codes.scale, sizes_of(codes.values, {0})));
  }
  values_ = transpose(concat(values), {1, 0});
  if (!scales.empty()) scales_ = concat(scales);
}

Expr Matrix::times(const Expr& x, bool asymmetric) const {
  return scales_ ? times(Codes::dynamic(x, {-1}, asymmetric)) : node("MatMul", {x, values_});
}

Expr Matrix::times(const Codes& x) const {
  require(static_cast<bool>(scales_), "quantized activations need quantized weights");
  return scale_sums(node("MatMulInteger", {x.values, values_, x.zero_point}), x.scale, scales_);
}

}  // namespace runnel::tflite

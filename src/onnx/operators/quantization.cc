// The standard's quantization operators.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/quantized.h"
#include "onnx/operators/windows.h"
#include "ops/matmul.h"
#include "ops/quantize.h"

namespace runnel::onnx {
namespace {

/// Calls `convert` with input 0, and the scale and the zero point lined up with it, by tensor, axis or block.
Wire with_parameters(const Call& call, Wire zero_point, FunctionRef<Wire(const Quantized&)> convert) {
  const Wire x = call.input(0);
  const Wire scale = call.input(1);
  const bool is_shared = product(scale.shape()) == 1;
  const int axis = is_shared || x.rank() == 1 ? 0 : call.axis("axis", 1, x.rank());
  if (is_shared || call.integer("block_size", 0) == 0) return convert(Quantized::of(x, scale, zero_point, axis));

  const int64_t block = checked_count(call.get<int64_t>("block_size"), "the block size");
  expect_rank(scale, x.rank(), "the scale");
  const Dim blocks = ceil_div(x.dim(axis), block);
  const auto by_block = [&](Wire parameter) {
    return parameter.rank() == 0 ? parameter : unsqueeze(parameter, {axis + 1});
  };
  const Wire split = split_axis(resized(x, axis, blocks * block), axis, {blocks, block});
  return resized(join_axes(convert(Quantized::of(split, by_block(scale), by_block(zero_point), axis)), axis, 2), axis,
                 x.dim(axis));
}

Wire lower_quantize_linear(const Call& call) {
  const Wire zero_point =
      call.has_input(2) ? call.input(2) : zeros(call.graph(), call.dtype("output_dtype", DType::kUint8), {});
  const Quantize op{call.flag("saturate", true)};
  return with_parameters(call, zero_point, [&](const Quantized& q) {
    const DType precision = call.dtype("precision", call.input(1).dtype());
    if (!is_half(precision)) return emit(op, {as_float32(q.codes), q.scale, q.zero_point});
    const Wire steps = cast(q.codes, precision) / cast(q.scale, precision);
    return emit(op, {as_float32(steps), scalar_like(q.scale, 1), q.zero_point});
  });
}

Wire lower_dequantize_linear(const Call& call) {
  const Wire zero_point = call.has_input(2) ? call.input(2) : zeros(call.graph(), call.input(0).dtype(), {});
  const Wire y = with_parameters(call, zero_point, [](const Quantized& q) { return q.real(); });
  return cast(y, call.dtype("output_dtype", call.input(1).dtype()));
}

Results lower_dynamic_quantize_linear(const Call& call) {
  const Quantized q = Quantized::dynamically(call.input(0));
  return {q.codes, q.scale, q.zero_point};
}

Wire centred_input(const Call& call, int codes, int zero_point, int axis) {
  return Quantized::of(call.input(codes), {}, call.optional_input(zero_point), axis).centred();
}

Wire lower_matmul_integer(const Call& call) {
  return matmul(centred_input(call, 0, 2, -2), centred_input(call, 1, 3, -1));
}

Wire lower_conv_integer(const Call& call) {
  return channels_first(convolve(call, centred_input(call, 0, 2, 1), centred_input(call, 1, 3, 0), kernel_of(call, 1)));
}

Wire lower_qlinear_matmul(const Call& call) {
  const Quantized a = Quantized::at(call, 0, -2);
  const Quantized b = Quantized::at(call, 3, -1);
  if (is_float(a.codes.dtype()) || is_float(b.codes.dtype())) {
    return quantize(call, matmul(a.real(), b.real()), 6, a.codes.dtype());
  }
  return requantize(call, matmul(a.centred(), b.centred()), a.scale * b.scale, 6, a.codes.dtype());
}

Wire lower_qlinear_conv(const Call& call) {
  const Quantized x = Quantized::at(call, 0, 1);
  const Quantized filters = Quantized::at(call, 3, 0);
  const Wire sums = biased(convolve(call, x.centred(), filters.centred(), kernel_of(call, 3)), call.optional_input(8));
  return channels_first(requantize(call, sums, x.scale * flatten(filters.scale), 6, x.codes.dtype()));
}

}  // namespace

OperatorTable quantization_operators() {
  return {
      {"ConvInteger", lower_conv_integer},
      {"DequantizeLinear", lower_dequantize_linear},
      {"DynamicQuantizeLinear", lower_dynamic_quantize_linear},
      {"MatMulInteger", lower_matmul_integer},
      {"QLinearConv", lower_qlinear_conv},
      {"QLinearMatMul", lower_qlinear_matmul},
      {"QuantizeLinear", lower_quantize_linear},
  };
}

}  // namespace runnel::onnx

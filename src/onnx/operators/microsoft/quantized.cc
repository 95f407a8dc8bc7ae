// What ONNX Runtime's quantizer writes.
#include "onnx/operators/quantized.h"

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/matmul.h"
#include "ops/quantize.h"

namespace runnel::onnx {
namespace {

/// Runs `lower` on a channels-first input 0, whatever the node's own layout.
Lowering in_either_layout(Lowering lowering) {
  return [lower = std::move(lowering)](const Call& call) -> Results {
    if (!call.flag("channels_last")) return lower(call);
    Wires inputs = {channels_first(call.input(0))};
    for (int i = 1; i < call.input_count(); ++i) inputs.push_back(call.optional_input(i));
    return channels_last(lower(call.with_inputs(inputs)).wires[0]);
  };
}

/// A float operator between `count` dequantized inputs and a quantized result.
Lowering on_reals(std::string_view name, int count) {
  return in_either_layout([=](const Call& call) {
    Wires reals;
    for (int i = 0; i < count; ++i) reals.push_back(Quantized::at(call, 3 * i).real());
    return quantize(call, lower_as(name, call, reals).wires[0], 3 * count, call.input(0).dtype());
  });
}

Wire lower_qlinear_concat(const Call& call) {
  Wires reals;
  for (int first = 2; first < call.input_count(); first += 3) reals.push_back(Quantized::at(call, first).real());
  return quantize(call, lower_as("Concat", call, reals).wires[0], 0, call.input(2).dtype());
}

Wire lower_qlinear_where(const Call& call) {
  return quantize(call, select(call.input(0), Quantized::at(call, 1).real(), Quantized::at(call, 4).real()), 7,
                  call.input(1).dtype());
}

Wire lower_qgemm(const Call& call) {
  const auto matrix = [&](int first, std::string_view transposed) {
    const Wire codes = call.flag(transposed) ? swap_axes(call.input(first), 0, 1) : call.input(first);
    return Quantized::of(codes, call.input(first + 1), call.optional_input(first + 2), -1);
  };
  const Quantized a = matrix(0, "transA");
  const Quantized b = matrix(3, "transB");
  const Wire sums = biased(matmul(a.centred(), b.centred()), call.optional_input(6));
  const Wire unit = scaled(a.scale, call.real("alpha", 1)) * b.scale;
  return call.has_input(7) ? requantize(call, sums, unit, 7, a.codes.dtype()) : as_float32(sums) * unit;
}

Wire lower_matmul_integer_to_float(const Call& call) {
  const Wire y = real_product(Quantized::of(call.input(0), call.input(2), call.optional_input(4), -2),
                              Quantized::of(call.input(1), call.input(3), call.optional_input(5), -1));
  return biased(cast_like(y, call.input(2)), call.optional_input(6));
}

Wire lower_dynamic_quantize_matmul(const Call& call) {
  return biased(real_product(Quantized::dynamically(call.input(0)), Quantized::at(call, 1)), call.optional_input(4));
}

/// The weights are dequantized once, and the activations stay real.
Results lower_dynamic_quantize_lstm(const Call& call) {
  const auto weights = [&](int codes, int scale) {
    const auto by_direction = [&](int index) {
      const Wire parameter = call.input(index);
      return parameter.rank() == 2 ? unsqueeze(parameter, {1}) : parameter;
    };
    return swap_axes(Quantized::of(call.input(codes), by_direction(scale), by_direction(scale + 1), 0).real(), 1, 2);
  };
  Wires inputs = {call.input(0), weights(1, 8), weights(2, 10)};
  for (int i = 3; i < 8; ++i) inputs.push_back(call.optional_input(i));
  return lower_as("LSTM", call, inputs);
}

int64_t code_bits(const Call& call) {
  const int64_t bits = call.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "codes cannot have {} bits", bits);
  return bits;
}

/// The codes that the bytes along the last axis hold.
Wire codes_in(const Call& call, Wire bytes) {
  const auto bits = static_cast<int>(code_bits(call));
  return bits == 8 ? bytes : join_axes(emit(SplitBytes{bits}, {bytes}), -2, 2);
}

/// The middle code, which is the zero point of unsigned codes that state none.
Wire middle_code(const Call& call) {
  return call.graph().scalar(code_bits(call) == 8 ? DType::kUint8 : DType::kUint4, 1 << (code_bits(call) - 1));
}

/// The float32 weights, as [columns, depth].
Wire unpack_nbits_weights(const Call& call) {
  const int64_t depth = checked_count(call.get<int64_t>("K"), "K");
  const int64_t columns = checked_count(call.get<int64_t>("N"), "N");
  const int64_t block = checked_count(call.get<int64_t>("block_size"), "the block size");
  const int64_t blocks = ceil_div(depth, block);
  if (call.flag("weight_prepacked")) fail(ErrorCode::kUnsupported, "the weights are packed for one kind of GPU");
  const auto by_column = [&](Wire x) { return reshape(x, {columns, floor_div(product(x.shape()), columns)}); };
  const auto by_block = [&](Wire parameter) {
    const Wire each = resized(parameter, 1, blocks);
    if (!call.has_input(4)) return unsqueeze(each, {2});
    return split_axis(gather(each, resized(flatten(call.input(4)), 0, blocks * block), 1), 1, {blocks, block});
  };

  const Wire codes = reshape(codes_in(call, by_column(call.input(1))), {columns, blocks, block});
  const Wire scales = by_block(as_float32(by_column(call.input(2))));
  Wire zero_points = middle_code(call);
  if (call.has_input(3)) {
    const Wire given = by_column(call.input(3));
    zero_points = by_block(is_float(given.dtype()) ? as_float32(given) : codes_in(call, given));
  }
  const Wire weights = is_float(zero_points.dtype()) ? (as_float32(codes) - zero_points) * scales
                                                     : Quantized{codes, scales, zero_points}.real();
  return resized(flatten(weights, 1), 1, depth);
}

Wire lower_matmul_nbits(const Call& call) {
  return biased(matmul(call.input(0), swap_axes(unpack_nbits_weights(call), 0, 1)), call.optional_input(5));
}

Wire lower_gather_block_quantized(const Call& call) {
  const Wire data = call.input(0);
  const int gathered_axis = call.axis("gather_axis", 0, data.rank());
  const int axis = call.axis("quantize_axis", 1, data.rank());
  const int64_t block = checked_count(call.integer("block_size", 128), "the block size");
  const bool is_packed = data.dtype() == DType::kUint8;
  // Picking first means that only what is picked is ever dequantized.
  const bool picks_first = gathered_axis != axis && !(is_packed && gathered_axis == data.rank() - 1);
  const Wire indices = flatten(call.input(1));
  const auto picked = [&](Wire x) { return picks_first ? gather(x, indices, gathered_axis) : x; };
  const auto unpacked = [&](Wire x) { return is_packed ? codes_in(call, picked(x)) : picked(x); };
  const Wire codes = unpacked(data);
  const auto per_element = [&](Wire parameter) {
    return resized(repeat_each(parameter, axis, block), axis, codes.dim(axis));
  };
  Wire zero_points = is_packed ? middle_code(call) : zeros(call.graph(), data.dtype(), {});
  if (call.has_input(3)) zero_points = per_element(unpacked(call.input(3)));
  const Wire reals = Quantized{codes, per_element(as_float32(picked(call.input(2)))), zero_points}.real();
  const Wire y = picks_first ? reals : gather(reals, indices, gathered_axis);
  return cast_like(split_axis(y, gathered_axis, call.input(1).shape()), call.input(2));
}

}  // namespace

OperatorTable microsoft_quantized_operators() {
  return {
      {"com.microsoft.DequantizeLinear", alias_of("DequantizeLinear")},
      {"com.microsoft.DynamicQuantizeLSTM", lower_dynamic_quantize_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
      {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized},
      {"com.microsoft.MatMulInteger16", alias_of("MatMulInteger")},
      {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", in_float32(lower_matmul_nbits)},
      {"com.microsoft.QGemm", lower_qgemm},
      {"com.microsoft.QLinearAdd", on_reals("Add", 2)},
      {"com.microsoft.QLinearAveragePool", on_reals("AveragePool", 1)},
      {"com.microsoft.QLinearConcat", lower_qlinear_concat},
      {"com.microsoft.QLinearConv", in_either_layout(alias_of("QLinearConv"))},
      {"com.microsoft.QLinearGlobalAveragePool", on_reals("GlobalAveragePool", 1)},
      {"com.microsoft.QLinearLeakyRelu", on_reals("LeakyRelu", 1)},
      {"com.microsoft.QLinearMul", on_reals("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", on_reals("Sigmoid", 1)},
      {"com.microsoft.QLinearSoftmax", on_reals("Softmax", 1)},
      {"com.microsoft.QLinearWhere", lower_qlinear_where},
      {"com.microsoft.QuantizeLinear", alias_of("QuantizeLinear")},
  };
}

}  // namespace runnel::onnx

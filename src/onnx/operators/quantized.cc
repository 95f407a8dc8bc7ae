#include "onnx/operators/quantized.h"

#include <cmath>

#include "onnx/formulas.h"
#include "ops/matmul.h"
#include "ops/quantize.h"

namespace runnel::onnx {
namespace {

Wire aligned(Wire parameter, int axis, int rank) {
  if (product(parameter.shape()) == 1) return as_scalar(parameter);
  return parameter.rank() == 1 ? along(parameter, 0, rank - checked_axis(axis, rank)) : parameter;
}

Quantized target_at(const Call& call, Wire x, int scale, DType fallback) {
  const Wire zero_point = call.has_input(scale + 1) ? call.input(scale + 1) : zeros(call.graph(), fallback, {});
  return Quantized::of(x, call.input(scale), zero_point, -1);
}

/// The fields of `bits` each in every word, along a new last axis.
Wire split_words(Wire words, int64_t bits) {
  Graph& graph = words.graph();
  const Wire shifts = cast_like(iota(graph, bit_width(words.dtype()) / bits) * graph.size(bits), words);
  return binary(BinaryKind::kShiftRight, unsqueeze(words, {-1}), shifts) & scalar_like(words, std::exp2(bits) - 1);
}

}  // namespace

Quantized Quantized::of(Wire codes, Wire scale, Wire zero_point, int axis) {
  Graph& graph = codes.graph();
  return {codes, scale ? aligned(as_float32(scale), axis, codes.rank()) : graph.scalar(DType::kFloat32, 1),
          zero_point ? aligned(zero_point, axis, codes.rank()) : zeros(graph, codes.dtype(), {})};
}

Quantized Quantized::at(const Call& call, int first, int axis) {
  return of(call.input(first), call.input(first + 1), call.optional_input(first + 2), axis);
}

Quantized Quantized::dynamically(Wire x) {
  const auto extreme = [&](ReduceKind kind) { return as_scalar(reduce(kind, x, identity_order(x.rank()))); };
  const Wire low = minimum(extreme(ReduceKind::kMin), scalar_like(x, 0));
  const Wire range = maximum(extreme(ReduceKind::kMax), 0) - low;
  const Wire scale = select(greater(range, 0), range / UINT8_MAX, 1);
  const Wire zero_point = emit(Quantize{}, {-low, scale, zeros(x.graph(), DType::kUint8, {})});
  return {emit(Quantize{}, {x, scale, zero_point}), scale, zero_point};
}

Wire Quantized::real() const { return emit(Dequantize{}, {codes, scale, zero_point}); }

Wire Quantized::centred() const { return emit(Centre{}, {codes, zero_point}); }

Wire real_product(const Quantized& a, const Quantized& b) {
  return as_float32(matmul(a.centred(), b.centred())) * (a.scale * b.scale);
}

Wire quantize(const Call& call, Wire x, int scale, DType fallback) {
  const Quantized target = target_at(call, x, scale, fallback);
  return emit(Quantize{}, {x, target.scale, target.zero_point});
}

Wire requantize(const Call& call, Wire sums, Wire unit, int scale, DType fallback) {
  const Quantized target = target_at(call, sums, scale, fallback);
  return emit(Requantize{}, {sums, unit / target.scale, target.zero_point});
}

Wire unpack_bits(Wire words, int64_t bits) {
  expect_rank_at_least(words, 1, "the packed tensor");
  if (bit_width(words.dtype()) % bits == 0) return join_axes(split_words(words, bits), -2, 2);
  const Wire stream = join_axes(split_words(words, 1), -2, 2);
  const Dim count = floor_div(stream.dim(-1), bits);
  const Wire digits = split_axis(resized(stream, -1, count * bits), -1, {count, bits});
  const Wire wide = bits < bit_width(words.dtype()) ? digits : as_int64(digits);
  return squeeze(sum(binary(BinaryKind::kShiftLeft, wide, cast_like(iota(words.graph(), bits), wide)), {-1}), {-1});
}

}  // namespace runnel::onnx

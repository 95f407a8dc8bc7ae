// DequantizePacked: the block formats of GGUF files, but for those that need GGML's large codebooks.
#include <algorithm>
#include <array>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/quantized.h"
#include "ops/bit_cast.h"

namespace runnel::onnx {
namespace {

/// The fields of all the blocks at once. Each is [blocks, values], and float32 unless it says otherwise.
class Blocks {
 public:
  explicit Blocks(Wire bytes) : bytes_(bytes) {}

  /// As uint8.
  Wire bytes(int64_t offset, int64_t count) const { return slice(bytes_, 1, offset, offset + count); }
  Wire signed_bytes(int64_t offset, int64_t count) const {
    return as_float32(emit(BitCast{DType::kInt8}, {bytes(offset, count)}));
  }
  Wire half(int64_t offset) const { return little_endian(offset, DType::kUint16, DType::kFloat16); }
  Wire single(int64_t offset) const { return little_endian(offset, DType::kUint32, DType::kFloat32); }

  /// Codes of `bits` each. Every run of `run` bytes gives all its lowest codes, then all the next ones, and so on.
  Wire codes(int64_t offset, int64_t count, int64_t bits, int64_t run) const {
    const Wire split = reshape(unpack_bits(bytes(offset, count), bits), {bytes_.dim(0), count / run, run, 8 / bits});
    return as_float32(flatten(swap_axes(split, 2, 3), 1));
  }

  /// The base-3 digits of bytes that hold them as a fraction of 256.
  Wire trits(int64_t offset, int64_t count, int64_t digits) const {
    const Wire shifts = along(slice(real_list(bytes_.graph(), {1, 3, 9, 27, 81}, DType::kUint8), 0, 0, digits), 0, 2);
    return flatten(floor(as_float32(unsqueeze(bytes(offset, count), {1}) * shifts) * (3.0 / 256)), 1);
  }

 private:
  Wire little_endian(int64_t offset, DType word, DType meaning) const {
    const auto size = static_cast<int64_t>(element_size(word));
    const Wire shifted =
        binary(BinaryKind::kShiftLeft, cast(bytes(offset, size), word), cast(iota(bytes_.graph(), size) * 8, word));
    return as_float32(emit(BitCast{meaning}, {sum(shifted, {1})}));
  }

  Wire bytes_;
};

/// Each scale serves an equal run of values.
Wire spread(Wire scales, Wire values) { return repeat_each(scales, 1, floor_div(values.dim(1), scales.dim(1))); }
Wire scaled_runs(Wire scales, Wire values) { return spread(scales, values) * values; }

Wire look_up(const std::vector<double>& table, Wire codes) {
  return gather(real_list(codes.graph(), table), cast(codes, DType::kInt32), 0);
}
Wire nonlinear_levels(Wire codes) {
  return look_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, codes);
}
Wire doubled_float4(Wire codes) { return look_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes); }

Wire five_bit_codes(const Blocks& b, int64_t offset) {
  return b.codes(offset + 4, 16, 4, 16) + b.codes(offset, 4, 1, 1) * 16;
}

Wire q2_k(const Blocks& b) {
  const Wires factors = split_evenly(b.codes(0, 16, 4, 16), 1, 2);
  const Wire codes = b.codes(16, 64, 2, 32);
  return scaled_runs(b.half(80) * factors[0], codes) - spread(b.half(82) * factors[1], codes);
}

Wire q3_k(const Blocks& b) {
  const Wire scales = b.codes(96, 8, 4, 8) + b.codes(104, 4, 2, 4) * 16 - 32;
  return scaled_runs(b.half(108) * scales, b.codes(32, 64, 2, 32) + b.codes(0, 32, 1, 32) * 4 - 4);
}

/// Eight scales and eight minimums of six bits share twelve bytes.
Wire with_six_bit_factors(const Blocks& b, Wire codes) {
  const Wires low_bits = split_evenly(b.codes(12, 4, 4, 4), 1, 2);
  const auto factors = [&](int64_t index) {
    const Wire first = as_float32(b.bytes(4 + 4 * index, 4));
    const Wire top = floor(first / 64);
    return b.half(2 * index) * concat({first - top * 64, low_bits[index] + top * 16}, 1);
  };
  return scaled_runs(factors(0), codes) - spread(factors(1), codes);
}

Wire q6_k(const Blocks& b) {
  return scaled_runs(b.half(208) * b.signed_bytes(192, 16), b.codes(0, 128, 4, 64) + b.codes(128, 64, 2, 32) * 16 - 32);
}

Wire iq4_xs(const Blocks& b) {
  const Wire scales = b.codes(4, 4, 4, 1) + b.codes(2, 2, 2, 1) * 16 - 32;
  return scaled_runs(b.half(0) * scales, nonlinear_levels(b.codes(8, 128, 4, 16)));
}

Wire tq1_0(const Blocks& b) {
  return b.half(52) * (concat({b.trits(0, 32, 5), b.trits(32, 16, 5), b.trits(48, 4, 4)}, 1) - 1);
}

Wire mxfp4(const Blocks& b) {
  const Wire exponent = cast(b.bytes(0, 1), DType::kFloat64) - 128;
  return as_float32(binary(BinaryKind::kPower, scalar_like(exponent, 2), exponent)) *
         doubled_float4(b.codes(1, 16, 4, 16));
}

Wire nvfp4(const Blocks& b) {
  const Wire stored = b.bytes(0, 4);
  const Wire magnitudes = as_float32(emit(BitCast{DType::kFloat8E4M3Fn}, {stored & scalar_like(stored, 0x7F)}));
  // The type's two NaNs stand for 0 and 480 here.
  const Wire scales = select(~equal(stored, 0x7F), select(~equal(stored, 0xFF), magnitudes, 480), 0);
  return scaled_runs(scales / 2, doubled_float4(b.codes(4, 32, 4, 8)));
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Wire (*decode)(const Blocks& b);
};

constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q1_0", 128, 18, [](const Blocks& b) { return b.half(0) * (b.codes(2, 16, 1, 1) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](const Blocks& b) { return b.half(0) * (b.codes(2, 16, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](const Blocks& b) { return b.half(0) * (b.codes(2, 16, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](const Blocks& b) { return b.half(0) * b.codes(4, 16, 4, 16) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return b.half(0) * (five_bit_codes(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](const Blocks& b) { return b.half(0) * five_bit_codes(b, 4) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return b.half(0) * b.signed_bytes(2, 32); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return b.half(0) * b.signed_bytes(4, 32); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](const Blocks& b) { return with_six_bit_factors(b, b.codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks& b) { return with_six_bit_factors(b, b.codes(48, 128, 4, 32) + b.codes(16, 32, 1, 32) * 16); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](const Blocks& b) { return b.single(0) * b.signed_bytes(4, 256); }},
    {"gguf:iq4_nl", 32, 18, [](const Blocks& b) { return b.half(0) * nonlinear_levels(b.codes(2, 16, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](const Blocks& b) { return b.half(64) * (b.codes(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
});

Wire lower_dequantize_packed(const Call& call) {
  const auto& name = call.get<std::string>("format");
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) fail(ErrorCode::kUnsupported, "the format \"{}\" is not supported", name);
  const Shape shape(call.get<std::vector<int64_t>>("shape"));
  require(!shape.empty() && shape.back() % format->elements == 0, "the rows of {} are not whole blocks", shape);
  require(call.input(0).dtype() == DType::kUint8, "the input must hold uint8");
  const Blocks blocks(reshape(call.input(0), {shape.count() / format->elements, format->bytes}));
  return cast(reshape(format->decode(blocks), dims_of(shape)), call.dtype("output_dtype", DType::kFloat32));
}

}  // namespace

OperatorTable gguf_operators() { return {{"DequantizePacked", lower_dequantize_packed}}; }

}  // namespace runnel::onnx

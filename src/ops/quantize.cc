#include "ops/quantize.h"

#include <algorithm>
#include <cmath>

#include "base/narrow_float.h"
#include "ops/blocks.h"

namespace runnel {
namespace {

constexpr TypeSet kFloat32s{[](DType dtype) { return dtype == DType::kFloat32; }, "float32"};
constexpr TypeSet kInt32s{[](DType dtype) { return dtype == DType::kInt32; }, "int32"};
constexpr TypeSet kUint8s{[](DType dtype) { return dtype == DType::kUint8; }, "uint8"};
constexpr TypeSet kBytes{[](DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUint8; }, "int8 or uint8"};
constexpr TypeSet kIntegerCodes{[](DType dtype) { return is_integer(dtype) && bit_width(dtype) <= 16; },
                                "integers of up to 16 bits"};
constexpr TypeSet kAnyCodes{
    [](DType dtype) { return is_number(dtype) && bit_width(dtype) <= (is_float(dtype) ? 8 : 32); },
    "integers of up to 32 bits or floats of up to 8"};

Type result_type(const InferContext& c, const TypeSet& input, DType dtype) {
  const Dims parameters = broadcast_dims(c.tensor(1, kFloat32s).shape, c.tensor(2, kAnyCodes).shape);
  return Type::tensor(dtype, broadcast_dims(c.tensor(0, input).shape, parameters));
}

/// Stores `formula(x, scale, zero point)` for each element.
template <class Formula>
void map_elements(const EvalContext& c, const Formula& formula) {
  for_each_run(c, [&](const Run& run) {
    std::array<std::array<double, kLongestRun>, 3> blocks;
    for (int i = 0; i < 3; ++i) {
      load_elements(c.input(i).dtype(), run.inputs[i], run.strides[i], std::span(blocks[i]).first(run.count));
    }
    auto& [values, scales, zero_points] = blocks;
    for (int64_t i = 0; i < run.count; ++i) {
      values[i] = formula(values[i], static_cast<float>(scales[i]), zero_points[i]);
    }
    store_elements<double>(std::span(values).first(run.count), c.output().dtype(), run.output);
  });
}

/// Finds the code for a number of steps from the zero point.
class Encoder {
 public:
  Encoder(DType codes, bool saturate) : rounds_(is_integer(codes)) {
    if (rounds_) {
      lowest_ = limits_of(codes).lowest;
      highest_ = limits_of(codes).highest;
    } else if (saturate) {
      highest_ = largest_narrow_float(codes);
      lowest_ = -highest_;
    }
  }

  double operator()(float steps, double zero_point) const {
    if (rounds_ && std::isnan(steps)) return lowest_;
    return std::min(std::max((rounds_ ? std::rint(steps) : steps) + zero_point, lowest_), highest_);
  }

 private:
  bool rounds_;  // Floats round as they are stored.
  double lowest_ = -HUGE_VAL;
  double highest_ = HUGE_VAL;
};

}  // namespace

Type Quantize::infer(const InferContext& c) const { return result_type(c, kFloat32s, c.tensor(2).dtype); }

void Quantize::eval(const EvalContext& c) const {
  const Encoder encode(c.output().dtype(), saturate);
  map_elements(c, [&](double x, float scale, double zero) { return encode(static_cast<float>(x) / scale, zero); });
}

Type Dequantize::infer(const InferContext& c) const {
  c.tensor_like(2, 0);
  return result_type(c, kAnyCodes, DType::kFloat32);
}

void Dequantize::eval(const EvalContext& c) const {
  map_elements(c, [](double code, float scale, double zero) { return static_cast<float>(code - zero) * scale; });
}

Type Requantize::infer(const InferContext& c) const { return result_type(c, kInt32s, c.tensor(2).dtype); }

void Requantize::eval(const EvalContext& c) const {
  const Encoder encode(c.output().dtype(), /*saturate=*/true);
  map_elements(c, [&](double sum, float scale, double zero) { return encode(static_cast<float>(sum) * scale, zero); });
}

Type Centre::infer(const InferContext& c) const {
  return Type::tensor(DType::kInt32,
                      broadcast_dims(c.tensor(0, kIntegerCodes).shape, c.tensor(1, kIntegerCodes).shape));
}

void Centre::eval(const EvalContext& c) const {
  map_blocks<int64_t>(c, [](std::span<int64_t> codes, std::span<const int64_t> zero_points) {
    std::ranges::transform(codes, zero_points, codes.begin(), std::minus());
  });
}

Type FlipSign::infer(const InferContext& c) const {
  const Type& codes = c.tensor(0, kBytes);
  return Type::tensor(codes.dtype == DType::kInt8 ? DType::kUint8 : DType::kInt8, codes.shape);
}

void FlipSign::eval(const EvalContext& c) const {
  const std::span codes(c.input(0).data(), c.input(0).size());
  std::ranges::transform(codes, c.output().data(), [](std::byte code) { return code ^ std::byte{0x80}; });
}

Type SplitBytes::infer(const InferContext& c) const {
  Dims shape = c.tensor(0, kUint8s).shape;
  shape.emplace_back(8 / bits);
  return Type::tensor(DType::kUint4, shape);
}

void SplitBytes::eval(const EvalContext& c) const {
  const std::span bytes(c.input(0).data<uint8_t>(), c.input(0).size());
  const auto split = [&]<int kBits>(uint8_t* __restrict codes) {
    for (const uint8_t byte : bytes) {
      for (int shift = 0; shift < 8; shift += kBits) *codes++ = byte >> shift & ((1 << kBits) - 1);
    }
  };
  bits == 4 ? split.operator()<4>(c.output().data<uint8_t>()) : split.operator()<2>(c.output().data<uint8_t>());
}

Type Recode::infer(const InferContext& c) const {
  c.tensor_like(1, 0);
  c.expect_rank(1, 1);
  c.expect_dim(1, 0, kCodes);
  return c.tensor(0, kUint8s).plain();
}

void Recode::eval(const EvalContext& c) const {
  const std::span codes(c.input(0).data<uint8_t>(), c.input(0).size());
  const uint8_t* table = c.input(1).data<uint8_t>();
  std::ranges::transform(codes, c.output().data<uint8_t>(), [table](uint8_t code) { return table[code]; });
}

}  // namespace runnel

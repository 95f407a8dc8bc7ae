#include "ops/quantize.h"

#include <cmath>

#include "base/narrow_float.h"
#include "ops/blocks.h"

namespace runnel {
namespace {

constexpr TypeSet kFloat32s{[](DType dtype) { return dtype == DType::kFloat32; }, "float32"};
constexpr TypeSet kInt32s{[](DType dtype) { return dtype == DType::kInt32; }, "int32"};
constexpr TypeSet kCodes{[](DType dtype) { return is_number(dtype) && bit_width(dtype) <= (is_float(dtype) ? 8 : 32); },
                         "integers of up to 32 bits or floats of up to 8"};

Type result_type(const InferContext& c, const TypeSet& input, DType dtype) {
  const Dims parameters = broadcast_dims(c.tensor(1, kFloat32s).shape, c.tensor(2, kCodes).shape);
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
      const double count = std::ldexp(1, bit_width(codes));
      lowest_ = family_of(codes) == TypeFamily::kSigned ? -count / 2 : 0;
      highest_ = lowest_ + count - 1;
    } else if (saturate) {
      highest_ = narrow_float_values(codes)[encode_narrow_float(codes, HUGE_VAL, /*saturate=*/true)];
      lowest_ = -highest_;
    }
  }

  double operator()(float steps, double zero_point) const {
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
  return result_type(c, kCodes, DType::kFloat32);
}

void Dequantize::eval(const EvalContext& c) const {
  map_elements(c, [](double code, float scale, double zero) { return static_cast<float>(code - zero) * scale; });
}

Type Requantize::infer(const InferContext& c) const { return result_type(c, kInt32s, c.tensor(2).dtype); }

void Requantize::eval(const EvalContext& c) const {
  const Encoder encode(c.output().dtype(), /*saturate=*/true);
  map_elements(c, [&](double sum, float scale, double zero) { return encode(static_cast<float>(sum) * scale, zero); });
}

}  // namespace runnel

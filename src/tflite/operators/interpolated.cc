#include "tflite/operators/interpolated.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

constexpr int kCodes = 1 << 16;

int16_t saturated(double value) {
  return std::isnan(value) ? int16_t{0} : static_cast<int16_t>(std::clamp<double>(value, INT16_MIN, INT16_MAX));
}

/// `function` of each of `codes`, through a table of them all. Negative indices count from its end.
Expr look_up(const Expr& codes, FunctionRef<int64_t(int)> function) {
  const Tensor table = Tensor::empty(DType::kInt16, {kCodes});
  for (int code = INT16_MIN; code <= INT16_MAX; ++code) {
    table.data<int16_t>()[static_cast<uint16_t>(code)] = saturated(static_cast<double>(function(code)));
  }
  return gather(codes.writer->constant(table), cast(codes, DType::kInt32));
}

/// A function between codes, as straight pieces. Each knot moves by half the error in the middle of its piece.
class Pieces {
 public:
  Pieces(double (*function)(double), double lowest, double input_scale, double output_scale) {
    const auto at = [&](double knot) {
      const double codes = function(lowest + knot * input_scale * (kCodes - 1) / kCount) / output_scale;
      return (std::isinf(codes) ? saturated(codes) : codes) * kCodes / (kCodes - 1);
    };
    for (int knot = 0; knot < kCount; ++knot) {
      const double start = std::round(at(knot));
      const double error = std::round((start + at(knot + 1)) / 2) - std::round(at(knot + 0.5));
      knots_[knot] = saturated(start - std::round(error / 2));
    }
    knots_.back() = saturated(std::round(at(kCount)));
  }

  int64_t operator()(int code) const {
    const auto [knot, offset] = std::div(code - INT16_MIN, kWidth);
    return knots_[knot] + (((knots_[knot + 1] - knots_[knot]) * offset + kWidth / 2) >> kWidthBits);
  }

 private:
  static constexpr int kWidthBits = 7;
  static constexpr int kWidth = 1 << kWidthBits;
  static constexpr int kCount = kCodes / kWidth;

  std::array<int, kCount + 1> knots_{};
};

double scale_of(const TensorDef& tensor) {
  require(is_quantized(tensor) && tensor.dtype == DType::kInt16, "tensor \"{}\" must hold int16 codes", tensor.name);
  const Quantization parameters = quantization_of(tensor);
  require(parameters.scale[0] > 0 && std::isfinite(parameters.scale[0]) && parameters.zero_point == Integers{0},
          "tensor \"{}\" must have one positive scale, and the zero point 0", tensor.name);
  return parameters.scale[0];
}

/// `low + (high - low) * sigmoid(stretch * x)`, from knots at each 24th that make up for half the sag between them.
Expr look_up_sigmoid(const Call& call, double stretch, double low, double high) {
  constexpr int kKnots = 256;
  constexpr double kKnotsInOne = 24;
  constexpr double kUnitsInOne = 3 * 4096;  // The input is first rounded to these, by a multiplier of 15 bits.
  std::array<double, kKnots> knots{};
  const auto at = [](double knot) { return 1 / (1 + std::exp(-knot / kKnotsInOne)); };
  for (int knot = 0; knot < kKnots; ++knot) {
    const double sag = at(knot) - (at(knot - 0.5) + at(knot + 0.5)) / 2;
    knots[knot] = std::round((at(knot) + sag / 2) * kCodes) / kCodes;
  }
  int exponent = 0;
  const double fraction = std::frexp(scale_of(call.input_tensor(0)) * kUnitsInOne, &exponent);
  const double multiplier = std::ldexp(std::floor(std::ldexp(fraction, 15)), exponent - 15);
  const double output_scale = scale_of(call.output_tensor());
  return look_up(call.input(0), [&](int code) {
    const double place = std::abs(std::floor(code * multiplier + 0.5)) * stretch * kKnotsInOne / kUnitsInOne;
    const auto knot = static_cast<int>(std::min<double>(place, kKnots - 1));
    const double height = knot < kKnots - 1 ? std::lerp(knots[knot], knots[knot + 1], place - knot) : 1 - 1.0 / kCodes;
    return saturated(std::round(std::lerp(low, high, code >= 0 ? height : 1 - height) / output_scale));
  });
}

Expr rounded(const Expr& x) { return node("Floor", {x + 0.5}); }

}  // namespace

Translator or_interpolated(Translator usual, Translator sixteen_bit) {
  return [usual = std::move(usual), sixteen_bit = std::move(sixteen_bit)](const Call& call) {
    const bool is_sixteen_bit = is_quantized(call.input_tensor(0)) && call.input_tensor(0).dtype == DType::kInt16;
    return is_sixteen_bit && call.output_type() == DType::kInt16 ? sixteen_bit(call) : usual(call);
  };
}

Translator interpolated(double (*function)(double)) {
  return [function](const Call& call) {
    const double scale = scale_of(call.input_tensor(0));
    return look_up(call.input(0), Pieces(function, INT16_MIN * scale, scale, scale_of(call.output_tensor())));
  };
}

Expr interpolated_logistic(const Call& call) { return look_up_sigmoid(call, 1, 0, 1); }
Expr interpolated_tanh(const Call& call) { return look_up_sigmoid(call, 2, -1, 1); }

/// One table has exp from -10 to 0, and another the reciprocal of the mantissa of the exponentials' sum.
Expr interpolated_softmax(const Call& call) {
  constexpr double kUnit = 1.0 / (kCodes - 1);
  const Pieces exponential([](double x) { return std::exp(x); }, -10, 10 * kUnit, 2 * kUnit);
  const Pieces reciprocal([](double x) { return 1 / x; }, 1, kUnit, 2 * kUnit);
  const auto apply = [](const Pieces& pieces, const Expr& codes) {
    return cast(look_up(clamp(codes, INT16_MIN, INT16_MAX), pieces), DType::kFloat64);
  };
  const double rate = scale_of(call.input_tensor(0)) * call.options<schema::SoftmaxOptions>().beta() / (10 * kUnit);
  const Expr x = cast(call.input(0), DType::kFloat64);
  const Expr powers = apply(exponential, rounded((x - reduce("ReduceMax", x, {-1})) * rate) + INT16_MAX);
  const Expr sum = reduce("ReduceSum", powers, {-1});
  const Expr bits = node("Floor", {node("Log", {sum + 0.5}) / std::log(2)});
  const Expr leading = node("Pow", {scalar_like(sum, 2), bits});
  const Expr inverse = apply(reciprocal, rounded(sum / leading * kCodes) - 1.5 * kCodes);
  return call.result(as_float32(powers * inverse / leading / -INT16_MIN));
}

}  // namespace runnel::tflite

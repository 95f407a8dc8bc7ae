#include "support/code_grower.h"

#include <bit>
#include <cmath>

#include "base/dtype.h"
#include "base/elements.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "support/graph_grower.h"

namespace runnel::test {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// The products of 8-bit codes whose sum a float32 is sure to hold, with room for a bias.
constexpr int64_t kLongestExactSum = 250;

bool is_power_of_two(const Dim& size) { return size.is_constant() && std::has_single_bit<uint64_t>(size.value()); }

/// Each layer makes real numbers from the decoded `x`, or a null wire if it does not suit.
class CodeGrower {
 public:
  CodeGrower(Random& random, Graph& graph) : random_(random), graph_(graph) {}

  Wires grow(const Wires& inputs, int steps) {
    using G = CodeGrower;
    const std::vector<Wire (G::*)(Wire)> layers = {&G::convolve, &G::convolve, &G::convolve, &G::project,
                                                   &G::activate, &G::combine,  &G::combine,  &G::pool,
                                                   &G::average,  &G::join,     &G::move};
    for (const Wire& input : inputs) decoded_.push_back(rounded(input));
    for (int attempt = 0; steps > 0 && attempt < 100; ++attempt) {
      const Wire x = random_.chance(0.8) ? decoded_.back() : random_.pick(decoded_);
      Wire y = (this->*random_.pick(layers))(x);
      if (!y || !is_small_enough(y)) continue;
      if (random_.chance(0.3)) y = unary(kClamp, y, random_.pick({0.0, -0.3}), random_.pick({HUGE_VAL, 1.1}));
      decoded_.push_back(random_.chance(0.2) ? rounded(y, x.operand(1), x.operand(2)) : rounded(y));
      --steps;
    }
    return decoded_;
  }

 private:
  /// From the middle `share` of the type's range.
  Wire codes(DType dtype, const Shape& shape, double share = 1) {
    const int64_t half = int64_t{1} << (bit_width(dtype) - 1);
    const int64_t middle = family_of(dtype) == TypeFamily::kSigned ? 0 : half;
    const auto reach = static_cast<int64_t>(static_cast<double>(half) * share);
    std::vector<int64_t> values(shape.count());
    for (int64_t& value : values) value = middle + random_.integer(-reach, std::min(reach, half - 1));
    return graph_.constant(tensor_of(dtype, shape, values));
  }

  Wire scales(int exponent, const Shape& shape = {}) {
    std::vector<double> values(shape.count());
    for (double& value : values) value = std::ldexp(1, exponent + random_.index(2));
    return graph_.constant(tensor_of(DType::kFloat32, shape, values));
  }

  static Wire rounded(Wire x, Wire scale, Wire zero_point) {
    return emit(Dequantize{}, {emit(Quantize{}, {x, scale, zero_point}), scale, zero_point});
  }

  Wire rounded(Wire x) {
    const DType dtype = random_.pick({DType::kUint8, DType::kInt8});
    const Wire scale = scales(-7);
    return rounded(x, scale, codes(dtype, {}, random_.pick({0.0, 0.2, 1.0})));
  }

  /// The filters lie along the first axis.
  Wire weights(const Shape& shape) {
    const DType dtype = random_.pick({DType::kInt8, DType::kInt8, DType::kUint8, DType::kInt4});
    Shape for_each_filter = Shape::filled(shape.rank(), 1);
    for_each_filter[0] = shape[0];
    const auto depth_bits = static_cast<int>(std::bit_width<uint64_t>(shape.count() / shape[0]));
    const Wire scale = scales(1 - bit_width(dtype) - depth_bits / 2, random_.pick({Shape{}, for_each_filter}));
    const double spread = random_.pick({0.0, 0.0, 0.2, 1.0});
    const Wire zero_points = codes(dtype, random_.pick({Shape{}, for_each_filter}), spread);
    return emit(Dequantize{}, {codes(dtype, shape), scale, zero_points});
  }

  Wire with_bias(Wire product, Wire x, Wire filters) {
    if (random_.chance(0.3)) return product;
    const Wire sums = graph_.constant(random_.tensor({filters.dim(0).value()}, 3000, DType::kInt32));
    const Wire scale = x.operand(1) * reshape(filters.operand(1), {-1});
    return product + emit(Dequantize{}, {sums, scale, graph_.scalar(DType::kInt32, 0)});
  }

  static bool has_channels(Wire x) { return x.rank() > 0 && x.dim(-1).is_constant() && x.dim(-1) != 0; }

  Wire pad(Wire x, int axis) {
    Dims amounts(int64_t{2} * x.rank(), 0);
    amounts[axis] = random_.index(3);
    amounts[axis + x.rank()] = random_.index(2);
    return emit(Pad{}, {x, graph_.sizes(amounts), scalar_like(x, 0)});
  }

  Wire convolve(Wire x) {
    if (x.rank() < 3 || !has_channels(x)) return {};
    const int64_t channels = x.dim(-1).value();
    const Conv op{fitting_window(random_, x.rank() - 2),
                  random_.pick<int64_t>({1, 1, channels, channels % 2 == 0 ? 2 : 1})};
    Shape shape = {random_.chance(0.5) ? channels : op.groups * random_.size(op.groups == 1 ? 70 : 3)};
    for (const WindowAxis& along : op.window) shape.push_back(along.size);
    shape.push_back(channels / op.groups);
    if (shape.count() / shape[0] > kLongestExactSum) return {};
    const Wire filters = weights(shape);
    return with_bias(emit(op, {random_.chance(0.2) ? pad(x, 1) : x, filters}), x, filters);
  }

  Wire project(Wire x) {
    if (!has_channels(x) || x.dim(-1).value() > kLongestExactSum) return {};
    const int64_t depth = x.dim(-1).value();
    const Wire filters = weights({random_.chance(0.4) ? depth : random_.size(70), depth});
    return with_bias(matmul(x, transpose(filters, {1, 0})), x, filters);
  }

  Wire activate(Wire x) {
    switch (random_.index(3)) {
      case 0: return unary(random_.pick({kAbs, kNegate, kFloor}), x);
      case 1: return binary(kLeaky, x, scalar_like(x, 0.125));
      default: return x * unary(kClamp, x + 1, 0, 2);
    }
  }

  /// An earlier value of the same shape, or else `x`.
  Wire partner_of(Wire x) {
    Wires found;
    std::ranges::copy_if(decoded_, std::back_inserter(found),
                         [&](Wire other) { return other != x && other.shape() == x.shape(); });
    return found.empty() ? x : random_.pick(found);
  }

  Wire combine(Wire x) {
    const BinaryKind kind = random_.pick({kAdd, kAdd, kAdd, kSubtract, kMultiply, kMax});
    return binary(kind, x, partner_of(x));
  }

  Wire pool(Wire x) {
    if (x.rank() < 3) return {};
    const PoolKind kind = random_.pick({PoolKind::kMax, PoolKind::kMeanWithPadding});
    Window window = fitting_window(random_, x.rank() - 2);
    for (WindowAxis& along : window) {
      const int64_t size = kind == PoolKind::kMax ? along.size : random_.pick({1, 2, 4});
      along = {.size = size, .stride = along.stride, .pad_before = size / 2, .pad_after = size - 1 - size / 2};
    }
    return emit(Pool{kind, window}, {x});
  }

  Wire average(Wire x) {
    return x.rank() >= 2 && is_power_of_two(x.dim(-2)) ? reduce(ReduceKind::kMean, x, {-2}) : Wire();
  }

  Wire join(Wire x) {
    if (x.rank() == 0) return {};
    const int axis = random_.index(x.rank());
    return concat({x, partner_of(x)}, axis);
  }

  Wire move(Wire x) {
    if (x.rank() < 2) return unsqueeze(x, {0});
    const int axis = random_.index(x.rank() - 1);
    switch (random_.index(5)) {
      case 0: return transpose(x, random_.permutation(x.rank()));
      case 1: return slice(x, axis, 1, INT64_MAX, random_.pick({1, 2}));
      case 2: return pad(x, axis);
      case 3: return unsqueeze(x, {axis});
      default:
        return emit(Resize{.axes = {axis}, .mode = Resize::Mode::kNearest}, {x, graph_.sizes({x.dim(axis) * 2})});
    }
  }

  Random& random_;
  Graph& graph_;
  Wires decoded_;
};

}  // namespace

Wires grow_codes(Random& random, const Wires& inputs, int steps) {
  return CodeGrower(random, inputs[0].graph()).grow(inputs, steps);
}

}  // namespace runnel::test

// Brings every spelling of quantized arithmetic to one form: activations are uint8 codes for as long as can be,
// products take centred codes, and a function of one quantized tensor is a table.
#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/views.h"
#include "rewrite/products.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

/// How far a rule looks back through the nodes before it.
constexpr int kMostSteps = 12;
/// The products of 8-bit codes that an int32 is sure to hold.
constexpr int64_t kLongestSum = INT32_MAX / (UINT8_MAX * UINT8_MAX);

/// Whether the parameters of the node behind `wire` are the same for all its elements.
bool is_uniform(Wire wire) {
  const Wires& inputs = wire.producer()->inputs;
  return std::all_of(inputs.begin() + 1, inputs.end(), [](Wire parameter) { return parameter.rank() == 0; });
}

bool is_decoded_activation(Wire wire) {
  return wire.op<Dequantize>() != nullptr && !wire.is_constant() && is_uniform(wire) &&
         wire.operand(0).dtype() == DType::kUint8;
}

/// `wire`'s operator and parameters, on other codes.
Wire with_codes(Wire wire, Wire codes) {
  Wires inputs = wire.producer()->inputs;
  inputs[0] = codes;
  return emit(wire.producer()->op, inputs);
}

/// Whether each element of the result is one of input 0's, whatever increasing function has been applied to them.
bool only_picks(const Op& op) {
  if (const auto* resize = op.as<Resize>()) {
    return resize->mode == Resize::Mode::kNearest && resize->mapping != Resize::Mapping::kCropAndResize;
  }
  const auto has_a_tap_inside = [](const WindowAxis& axis) {
    return axis.dilation == 1 && std::max(axis.pad_before, axis.pad_after) < axis.size;
  };
  if (const auto* pool = op.as<Pool>()) {
    return pool->kind == PoolKind::kMax && std::ranges::all_of(pool->window, has_a_tap_inside);
  }
  return is_one_of<Reshape, Transpose, Slice, Gather>(op);
}

// Signs. Processors multiply uint8 by int8, so activations become unsigned, and the flips between them cancel.

Wire flipped(Wire codes) { return codes.op<FlipSign>() != nullptr ? codes.operand(0) : emit(FlipSign{}, {codes}); }

Wire make_codes_unsigned(const Node& node) {
  if (node.is_constant) return {};
  Wires inputs = node.inputs;
  if (is_one_of<Quantize, Requantize>(node.op)) {
    if (node.output().dtype() != DType::kInt8) return {};
    return flipped(emit(node.op, {inputs[0], inputs[1], flipped(inputs[2])}));
  }
  if (is_one_of<Dequantize, Centre>(node.op)) {
    if (inputs.front().dtype() != DType::kInt8 || inputs.back().dtype() != DType::kInt8) return {};
    inputs.front() = flipped(inputs.front());
    inputs.back() = flipped(inputs.back());
    return emit(node.op, inputs);
  }
  if (!node.output().type().is_tensor() || node.output().dtype() != DType::kInt8) return {};
  const auto is_moved = [&](int input) {
    return inputs[input] && (node.op.traits().moves(input) || (input == 0 && only_picks(node.op)));
  };
  bool follows_a_flip = node.op.as<Pool>() != nullptr && is_moved(0);
  for (int i = 0; i < std::ssize(inputs); ++i) follows_a_flip |= is_moved(i) && inputs[i].op<FlipSign>() != nullptr;
  if (!follows_a_flip) return {};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (is_moved(i)) inputs[i] = flipped(inputs[i]);
  }
  return flipped(emit(node.op, inputs));
}

// What only moves elements moves the codes.

Wire decode_after_moving(const Node& node) {
  const Wire x = node.input(0);
  if (!x || (x.op<Dequantize>() == nullptr && x.op<Centre>() == nullptr) || x.operand(0).shape() != x.shape()) {
    return {};
  }
  if (node.op.as<Transpose>() != nullptr) {
    Wires inputs = x.producer()->inputs;
    for (Wire& input : inputs) input = input.rank() == 0 ? input : emit(node.op, {with_rank(input, x.rank())});
    return emit(x.producer()->op, inputs);
  }
  Wires inputs = node.inputs;
  inputs[0] = x.operand(0);
  if (node.op.as<Pad>() != nullptr && inputs[2].scalar() == 0.0 && is_uniform(x)) {
    inputs[2] = x.producer()->inputs.back();
    return inputs[2].dtype() == inputs[0].dtype() ? with_codes(x, emit(node.op, inputs)) : Wire();
  }
  if (!only_picks(node.op) || !is_uniform(x)) return {};
  const bool needs_order = is_one_of<Pool, Resize>(node.op);
  if (needs_order && !(is_decoded_activation(x) && x.operand(1).scalar() > 0)) return {};
  return with_codes(x, emit(node.op, inputs));
}

/// Quantizes `x` as `model` does, before any steps that only rearrange all its elements.
Wire encode_early(Wire x, Wire model, int steps_left) {
  const bool rearranges = x.op<Reshape>() != nullptr || x.op<Transpose>() != nullptr || x.op<Concat>() != nullptr;
  if (!rearranges || x.uses() != 1 || x.is_constant() || steps_left == 0) return with_codes(model, x);
  const Op& op = x.producer()->op;
  Wires inputs = x.producer()->inputs;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (op.traits().moves(i)) inputs[i] = encode_early(inputs[i], model, steps_left - 1);
  }
  return emit(op, inputs);
}

Wire encode_before_moving(const Quantize& /*op*/, const Node& node) {
  const bool qualifies = !node.is_constant && is_uniform(node.output()) && node.input(1).is_constant();
  return qualifies ? encode_early(node.input(0), node.output(), kMostSteps) : Wire();
}

// Tables.

/// Applies a formula over known numbers and one quantized tensor to all the codes that the tensor may hold.
class Tabulator {
 public:
  /// Null for any other formula.
  Wire on_all_codes(Wire x) {
    if (x.is_constant()) return x.scalar() ? reshape(x, {}) : Wire();
    if (++steps_ > 2 * kMostSteps) return {};
    if (is_decoded_activation(x) && x.operand(1).is_constant() && x.operand(2).is_constant()) {
      // A table is a function of the codes before it, which another operand may be too, as in x * sigmoid(x).
      const Wire codes = x.operand(0);
      const bool is_table = codes.op<Recode>() != nullptr && codes.operand(1).is_constant();
      const Wire source = is_table ? codes.operand(0) : codes;
      if (codes_ && codes_ != source) return {};
      codes_ = source;
      return with_codes(x, is_table ? codes.operand(1) : all_codes(x.graph()));
    }
    if (x.op<Unary>() == nullptr && x.op<Binary>() == nullptr && x.op<Select>() == nullptr) return {};
    Wires inputs;
    for (const Wire& input : x.producer()->inputs) {
      if (!inputs.emplace_back(on_all_codes(input))) return {};
    }
    return emit(x.producer()->op, inputs);
  }

  Wire codes() const { return codes_; }

  static Wire all_codes(Graph& graph) {
    std::vector<int64_t> codes(Recode::kCodes);
    std::iota(codes.begin(), codes.end(), 0);
    return graph.constant(tensor_of(DType::kUint8, {Recode::kCodes}, codes));
  }

 private:
  Wire codes_;
  int steps_ = 0;
};

Wire function_as_table(const Quantize& /*op*/, const Node& node) {
  const Wire y = node.output();
  if (node.is_constant || y.dtype() != DType::kUint8 || !is_uniform(y) || !node.input(1).is_constant() ||
      !node.input(2).is_constant()) {
    return {};
  }
  Tabulator tabulator;
  const Wire values = tabulator.on_all_codes(node.input(0));
  if (!values || tabulator.codes().rank() != y.rank()) return {};
  return emit(Recode{}, {tabulator.codes(), with_codes(y, values)});
}

Wire merge_tables(const Recode& op, const Node& node) {
  const Wire x = node.input(0);
  if (node.input(1) == Tabulator::all_codes(x.graph())) return x;
  return x.op<Recode>() != nullptr ? emit(op, {x.operand(0), emit(op, {x.operand(1), node.input(1)})}) : Wire();
}

// Products.

Wire centred(Wire decoded) { return emit(Centre{}, {decoded.operand(0), decoded.operand(2)}); }

Wire multiply_codes(const Node& node) {
  const bool is_conv = node.op.as<Conv>() != nullptr;
  if ((!is_conv && node.op.as<MatMul>() == nullptr) || !is_weighted_product(node.output())) return {};
  const Wire x = node.input(0);
  const Wire weights = node.input(1);
  if (!is_decoded_activation(x) || weights.op<Dequantize>() == nullptr) return {};

  const int filter_axis = is_conv ? 0 : 1;
  const Wire codes = weights.operand(0);
  const bool suits = is_integer(codes.dtype()) && bit_width(codes.dtype()) <= 8 && codes.shape() == weights.shape() &&
                     varies_only_along(weights.operand(1), filter_axis, weights) &&
                     varies_only_along(weights.operand(2), filter_axis, weights) &&
                     provably_less(product(weights.shape()), weights.dim(filter_axis) * kLongestSum);
  if (!suits) return {};
  const Wire sums = emit(node.op, {centred(x), centred(weights)});
  return cast(sums, DType::kFloat32) * (x.operand(1) * reshape(weights.operand(1), {-1}));
}

/// The mean over a window, as a depthwise convolution with ones.
Wire mean_of_codes(Wire decoded, Wire image, const Window& window) {
  const Shape taps = window_shape(window);
  const Dim& channels = image.dim(-1);
  if (!provably_less(1, channels) || !channels.is_constant() || taps.count() > kLongestSum) return {};
  Dims shape = dims_of(taps);
  shape.insert(shape.begin(), channels);
  shape.emplace_back(1);
  Graph& graph = image.graph();
  const Wire ones = emit(Centre{}, {broadcast_to(graph.scalar(DType::kInt8, 1), shape), graph.scalar(DType::kInt8, 0)});
  if (!ones.is_constant()) return {};
  const Wire sums = emit(Conv{window, channels.value()}, {emit(Centre{}, {image, decoded.operand(2)}), ones});
  return cast(sums, DType::kFloat32) * (decoded.operand(1) / static_cast<double>(taps.count()));
}

Wire pool_codes(const Pool& op, const Node& node) {
  const Wire x = node.input(0);
  if (!is_decoded_activation(x) || (op.kind != PoolKind::kMean && op.kind != PoolKind::kMeanWithPadding)) return {};
  for (int axis = 0; axis < std::ssize(op.window); ++axis) {
    const WindowAxis& along = op.window[axis];
    const Dim& size = x.dim(axis + 1);
    const Dim count = node.output().dim(axis + 1);
    if (!size.is_constant() || !provably_less(0, count)) return {};
    for (const int64_t position : {int64_t{0}, count.value() - 1}) {  // Only the ends can be short of taps.
      if (op.divisor(along.resolved(size.value()), size.value(), position) != along.size) return {};
    }
  }
  return mean_of_codes(x, x.operand(0), op.window);
}

Wire reduce_codes(const Reduce& op, const Node& node) {
  constexpr int64_t kLeastChannels = 8;
  constexpr int64_t kMostPixels = 1024;  // Past that, the ones outweigh what integers save.
  const Wire x = node.input(0);
  if (op.kind != ReduceKind::kMean || !is_decoded_activation(x) || op.axes.empty()) return {};
  const int first = op.axes.front();
  if (op.axes.back() != x.rank() - 2 || std::ssize(op.axes) != x.rank() - 1 - first) return {};
  const Dim pixels = product(std::span(x.shape()).subspan(first, op.axes.size()));
  if (!pixels.is_constant() || pixels == 0 || pixels.value() > kMostPixels ||
      provably_less(x.dim(-1), kLeastChannels)) {
    return {};
  }
  const Wire image = reshape(x.operand(0), {product(std::span(x.shape()).first(first)), pixels, 1, x.dim(-1)});
  const Wire mean = mean_of_codes(x, image, {{.size = pixels.value()}, {}});
  return mean ? reshape(mean, node.output().shape()) : Wire();
}

Wire fold_pad_into_integer_conv(const Conv& op, const Node& node) {
  const Wire x = node.input(0);
  if (x.op<Centre>() == nullptr || !is_uniform(x) || !x.operand(1).scalar()) return {};
  const std::optional<Conv> folded = with_padding_of(op, x.operand(0), *x.operand(1).scalar());
  return folded ? emit(*folded, {with_codes(x, x.operand(0).operand(0)), node.input(1)}) : Wire();
}

}  // namespace

Rules code_rules() {
  return {
      {"unsigned-codes", make_codes_unsigned},
      {"decode-after-moving", decode_after_moving},
      rule("encode-before-moving", encode_before_moving),
      rule("function-as-table", function_as_table),
      rule("merge-tables", merge_tables),
      {"multiply-codes", multiply_codes},
      rule("pool-codes", pool_codes),
      rule("reduce-codes", reduce_codes),
      rule("fold-pad-into-integer-conv", fold_pad_into_integer_conv),
  };
}

}  // namespace runnel

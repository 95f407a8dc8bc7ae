// Makes chains of the products and pools that work on codes, and takes in the way from their sums back to codes.
#include <algorithm>

#include "base/elements.h"
#include "cpu/coding.h"
#include "cpu/open_chain.h"
#include "cpu/pack.h"
#include "graph/evaluate.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/views.h"
#include "rewrite/products.h"

namespace runnel::cpu {
namespace {

using Form = Panels::Form;

constexpr int64_t kWord = 4;

/// The weights of a product of codes, as int8 or uint8, and a zero point for each filter.
struct Weights {
  Wire codes;
  Wire zero_points;

  /// The zero points as they are once the codes are int8. Null unless they are constant.
  std::optional<std::vector<int64_t>> offsets() const {
    if (!zero_points.is_constant()) return std::nullopt;
    std::vector<int64_t> values = widen<int64_t>(evaluate_constant(zero_points));
    for (int64_t& value : values) value -= codes.dtype() == DType::kUint8 ? 128 : 0;
    return values;
  }

  bool has_offsets() const {
    const auto values = offsets();
    return !values || std::ranges::count(*values, 0) != std::ssize(*values);
  }
};

std::optional<Weights> weights_of(const Node& node, int filter_axis) {
  const Wire centred = node.input(1);
  if (centred.op<Centre>() == nullptr || !centred.type().is_concrete() || product(centred.shape()) == 0) return {};
  const Wire codes = centred.operand(0);
  const Wire zero_points = centred.operand(1);
  if (bit_width(codes.dtype()) > 8 || codes.shape() != centred.shape() ||
      !varies_only_along(zero_points, filter_axis, centred))
    return {};
  return Weights{codes.dtype() == DType::kUint8 ? codes : cast(codes, DType::kInt8),
                 broadcast_to(reshape(cast(zero_points, DType::kInt32), {-1}), {centred.dim(filter_axis)})};
}

/// Whether the first input of a product is centred uint8 codes.
bool has_coded_input(const Node& node) {
  const Wire x = node.input(0);
  return !node.is_constant && x.op<Centre>() != nullptr && x.operand(0).dtype() == DType::kUint8 &&
         x.operand(1).dtype() == DType::kUint8 && x.operand(0).shape() == x.shape();
}

/// The zero points of a product's input: one in all, or else one for each row of the result.
Wire zero_points_by_row(const Node& node) {
  const Wire zero_points = node.input(0).operand(1);
  Dims rows = node.output().shape();
  rows.back() = 1;
  return product(zero_points.shape()) == 1 ? zero_points : broadcast_to(zero_points, rows);
}

Wire code_chain(const Target& target, Stage stage, Wire codes, Wire zero_points, Wire packed) {
  stage.takes_codes = true;
  stage.has_constant_weights = packed.is_constant();
  stage.encoding.dtype = DType::kInt32;
  OpenChain open{{&target, {stage}}, Wires(stage.end_of_inputs())};
  open.inputs[0] = codes;
  open.slot(Stage::kWeights) = packed;
  open.slot(Stage::kZeroPoints) = zero_points;
  return open.close();
}

Wire matmul_as_chain(const Target& target, const Node& node) {
  if (node.op.as<MatMul>() == nullptr || !has_coded_input(node) || node.input(1).rank() != 2) return {};
  const std::optional<Weights> weights = weights_of(node, 1);
  const Wire x = node.input(0);
  if (!weights || (x.operand(1).rank() > 0 && x.operand(1).dim(-1) != 1)) return {};

  const Wire matrix = weights->codes;
  const Stage stage{.kind = Stage::Kind::kProduct,
                    .input_channels = matrix.dim(0),
                    .channels = matrix.dim(1),
                    .form = weights->has_offsets() ? Form::kOffsetCodes : Form::kCodes};
  return code_chain(target, stage, x.operand(0), zero_points_by_row(node),
                    pack_codes(target, stage, matrix, 1, stage.run_length(), weights->zero_points));
}

/// Centred weights take nine bits, so they are split into as many int8 parts as they may need.
Wire pack_depthwise(const Target& target, Stage& stage, Wire centred, const Weights& weights) {
  const auto offsets = weights.offsets();
  stage.weight_parts = weights.has_offsets() ? (offsets && std::ranges::count(*offsets, INT8_MIN) == 0 ? 2 : 3) : 1;
  stage.form = Form::kCodeColumns;

  Graph& graph = centred.graph();
  const int64_t taps = stage.window.back().size;
  const Wire rows = reshape(centred, {stage.channels, -1, taps});
  const int64_t missing = round_up(rows.dim(1).value(), kWord) - rows.dim(1).value();
  const Wire padded = emit(Pad{}, {rows, graph.sizes({0, 0, 0, 0, missing, 0}), scalar_like(rows, 0)});
  Wire rest =
      reshape(transpose(reshape(padded, {stage.channels, -1, kWord, taps}), {0, 1, 3, 2}), {stage.channels, -1});
  Wires parts;
  while (std::ssize(parts) < stage.weight_parts) {
    parts.push_back(binary(BinaryKind::kMin, binary(BinaryKind::kMax, rest, scalar_like(rest, INT8_MIN)),
                           scalar_like(rest, INT8_MAX)));
    rest = rest - parts.back();
  }
  const Wire matrix = cast(concat(parts, 1), DType::kInt8);
  return pack_codes(target, stage, matrix, 0, matrix.dim(1).value(), weights.zero_points);
}

/// Without VNNI, int16 are multiplied about as fast as bytes, so Winograd's method saves half of the time or more.
bool suits_winograd(const Target& target, const Node& node, const Stage& stage) {
  constexpr int64_t kLeastChannels = 32;  // With fewer, the transforms take what the products save.
  constexpr int64_t kLeastPixels = 25;    // With fewer, the larger weights do.
  const auto is_three = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  const Wire centred = node.input(1);
  if (!target.kernels.grades_codes || stage.groups != 1 || !centred.is_constant()) return false;
  if (centred.operand(0).dtype() != centred.operand(1).dtype()) return false;  // Or weights may be over 255.
  if (stage.window.size() != 2 || !std::ranges::all_of(stage.window, is_three)) return false;
  const int64_t inputs = stage.input_channels.value();
  return inputs % CodeWinogradKernels::kChannelGrain == 0 &&
         std::min(inputs, stage.channels.value()) >= kLeastChannels &&
         !provably_less(node.output().dim(1) * node.output().dim(2), kLeastPixels);
}

/// The largest tiles that no codes can overflow, if any.
std::optional<WinogradFilters> largest_exact_tiles(const Target& target, const Stage& stage, bool has_offsets) {
  using enum WinogradWay;
  const int64_t largest_per_channel = int64_t{9} * 255 * (has_offsets ? 255 : 128);
  for (const WinogradWay way : {kCodes4x4, kCodes2x4, kCodes2x2}) {
    if (way == kCodes4x4 && has_offsets) continue;
    const WinogradFilters filters{&target, way, 3, 3, stage.input_channels.value(), stage.channels.value()};
    if (filters.input_channels <= (INT32_MAX >> filters.code_scheme().spent_bits) / largest_per_channel) return filters;
  }
  return std::nullopt;
}

Wire conv_as_chain(const Target& target, const Node& node) {
  const auto* conv = node.op.as<Conv>();
  if (conv == nullptr || conv->window.empty() || conv->window.size() > 3 || !has_coded_input(node)) return {};
  const std::optional<Weights> weights = weights_of(node, 0);
  const Wire codes = node.input(0).operand(0);
  if (!weights || !varies_only_along(node.input(0).operand(1), 0, codes)) return {};
  const Wire zero_point = zero_points_by_row(node);

  const Wire filters = node.input(1);
  Stage stage{Stage::Kind::kProduct, conv->window, conv->groups, filters.dim(-1) * conv->groups, filters.dim(0)};
  if (conv->groups > 1 && filters.dim(-1) == 1) {
    stage.kind = Stage::Kind::kDepthwise;
    stage.input_channels = stage.channels;
    stage.groups = stage.channels.value();
    const Wire packed = pack_depthwise(target, stage, filters, *weights);
    return code_chain(target, stage, repeat_channels(codes, stage.groups / conv->groups), zero_point, packed);
  }
  stage.form = weights->has_offsets() ? Form::kOffsetCodes : Form::kCodes;
  if (suits_winograd(target, node, stage)) stage.winograd = largest_exact_tiles(target, stage, weights->has_offsets());
  if (stage.winograd) {
    return code_chain(target, stage, codes, zero_point,
                      pack_winograd(*stage.winograd, reshape(filters, {stage.channels, -1})));
  }
  const Wire matrix = reshape(weights->codes, {stage.channels, -1});
  return code_chain(target, stage, codes, zero_point,
                    pack_codes(target, stage, matrix, 0, stage.run_length(), weights->zero_points));
}

Wire pool_as_chain(const Target& target, const Node& node) {
  const auto* pool = node.op.as<Pool>();
  if (pool == nullptr || node.is_constant || pool->kind != PoolKind::kMax || node.output().dtype() != DType::kUint8 ||
      pool->window.empty() || pool->window.size() > 3) {
    return {};
  }
  const Stage stage{
      .kind = Stage::Kind::kPool, .window = pool->window, .takes_codes = true, .encoding = {DType::kUint8}};
  return emit(Chain{&target, {stage}}, node.inputs);
}

/// A product of codes that gives that type, and has neither an addend nor a table yet.
std::optional<OpenChain> open_product(Wire wire, DType dtype) {
  std::optional<OpenChain> open = OpenChain::of(wire);
  const bool suits = open && wire.dtype() == dtype && open->last().takes_codes &&
                     open->last().kind != Stage::Kind::kPool && !open->slot(Stage::kAddend) &&
                     !open->slot(Stage::kTable);
  return suits ? open : std::nullopt;
}

/// An integer bias, or the scales of sums that have just become floats.
Wire take_channel_operand(const Binary& op, const Node& node) {
  const bool is_bias = op.kind == BinaryKind::kAdd;
  if (!is_bias && op.kind != BinaryKind::kMultiply) return {};
  for (const int side : {0, 1}) {
    const Wire y = node.input(side);
    std::optional<OpenChain> open = open_product(y, is_bias ? DType::kInt32 : DType::kFloat32);
    if (!open || !is_per_channel(node.input(1 - side), y)) continue;
    Wire& slot = open->slot(is_bias ? Stage::kSumBias : Stage::kScales);
    if (slot || open->slot(Stage::kBias) || open->last().bounds != Bounds{}) continue;
    slot = as_channel_vector(node.input(1 - side), y);
    return open->close();
  }
  return {};
}

Wire take_cast(const Cast& op, const Node& node) {
  std::optional<OpenChain> open = open_product(node.input(0), DType::kInt32);
  if (!open || op.to != DType::kFloat32) return {};
  open->last().encoding.dtype = DType::kFloat32;
  return open->close();
}

/// Real bounds as whole steps from the zero point, within the range of the codes.
Bounds in_steps(Bounds real, const Coding& coding) {
  const auto steps = [&](float bound) {
    const auto lowest = static_cast<float>(-coding.zero_point);
    return std::clamp(std::nearbyint(bound / coding.scale), lowest, lowest + UINT8_MAX);
  };
  return {steps(real.low), steps(real.high)};
}

Wire take_requantize(const Requantize& /*op*/, const Node& node) {
  std::optional<OpenChain> open = open_product(node.input(0), DType::kInt32);
  const std::optional<double> zero_point = node.input(2).scalar();
  if (!open || !zero_point || node.output().dtype() != DType::kUint8 || !is_per_channel(node.input(1), node.input(0)) ||
      node.input(2).rank() > node.input(0).rank()) {
    return {};
  }
  const Coding coding{DType::kUint8, 1, static_cast<int32_t>(*zero_point)};
  open->slot(Stage::kScales) = as_channel_vector(node.input(1), node.input(0));
  open->last().bounds = in_steps({}, coding);
  open->last().encoding = {coding.dtype, coding.zero_point};
  return open->close();
}

Wire take_rounding(Wire y, const Coding& coding) {
  constexpr float kLeastScale =
      1e-20F;  // Dividing by less could take the bias and the scales past the range of floats.
  std::optional<OpenChain> open = open_product(y, DType::kFloat32);
  if (!open || std::abs(coding.scale) < kLeastScale) return {};
  Wire& scales = open->slot(Stage::kScales);
  Wire& bias = open->slot(Stage::kBias);
  scales = (scales ? scales : as_channel_vector(scalar_like(y, 1), y)) / coding.scale;
  if (bias) bias = bias / coding.scale;
  open->last().bounds = in_steps(open->last().bounds, coding);
  open->last().encoding = {coding.dtype, coding.zero_point};
  return open->close();
}

/// `y` is the sum of a product's codes and others, perhaps clamped.
Wire take_residual(Wire y, const Coding& coding) {
  Bounds bounds;
  if (is_result_of(y, UnaryKind::kClamp) && y.uses() == 1) {
    bounds = {static_cast<float>(y.op<Unary>()->alpha), static_cast<float>(y.op<Unary>()->beta)};
    y = y.operand(0);
  }
  if (!is_result_of(y, BinaryKind::kAdd) || y.uses() != 1 || y.operand(0).shape() != y.operand(1).shape()) return {};
  const std::array sides = {coding_behind(y.operand(0)), coding_behind(y.operand(1))};
  if (!sides[0] || !sides[1] || sides[0]->dtype != DType::kUint8 || sides[1]->dtype != DType::kUint8) return {};

  const int later = y.operand(0).operand(0).id() > y.operand(1).operand(0).id() ? 0 : 1;
  for (const int side : {later, 1 - later}) {
    std::optional<OpenChain> open = open_product(y.operand(side).operand(0), DType::kUint8);
    const Coding own = *sides[side];
    Coding other = *sides[1 - side];
    if (!open || y.operand(side).uses() != 1 || own.zero_point != open->last().encoding.zero_point) continue;
    other.scale /= coding.scale;
    open->slot(Stage::kAddend) = y.operand(1 - side).operand(0);
    open->last().encoding = {
        coding.dtype, coding.zero_point, {own.scale / coding.scale, other, in_steps(bounds, coding)}};
    return open->close();
  }
  return {};
}

Wire take_quantize(const Quantize& /*op*/, const Node& node) {
  const std::optional<Coding> coding = coding_of(node);
  if (!coding || coding->dtype != DType::kUint8) return {};
  const Wire rounded = take_rounding(node.input(0), *coding);
  return rounded ? rounded : take_residual(node.input(0), *coding);
}

Wire take_table(const Recode& /*op*/, const Node& node) {
  std::optional<OpenChain> open = OpenChain::of(node.input(0));
  if (!open || open->last().kind == Stage::Kind::kPool || open->slot(Stage::kTable)) return {};
  open->slot(Stage::kTable) = node.input(1);
  return open->close();
}

}  // namespace

Rules code_layer_rules(const Target& target) {
  return {
      rule("pack-integer-matmul", target, matmul_as_chain),
      rule("pack-integer-conv", target, conv_as_chain),
      rule("tune-integer-pool", target, pool_as_chain),
      rule("fuse-into-sums", take_channel_operand),
      rule("fuse-cast", take_cast),
      rule("fuse-requantize", take_requantize),
      rule("fuse-quantize", take_quantize),
      rule("fuse-table", take_table),
  };
}

}  // namespace runnel::cpu

#include <algorithm>

#include "cpu/elementwise.h"
#include "cpu/layer.h"
#include "cpu/open_chain.h"
#include "cpu/pack.h"
#include "cpu/tile_driver.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/views.h"
#include "rewrite/products.h"

namespace runnel::cpu {
namespace {

using Form = Panels::Form;

/// Weights that are computed are packed on each run, but their sizes must be known.
bool has_sized_weights(const Node& node) {
  return is_float_work(node) && node.input(1).type().is_concrete() && product(node.input(1).shape()) != 0;
}

/// What the row kernels of depthwise convolution and pooling can slide.
bool is_row_window(const Window& window) {
  return !window.empty() && window.size() <= 3 &&
         window_shape(window).count() / window.back().size <= WindowRow::kMostRows;
}

/// A free batch is most often 1, and other batches derive their own filters from these. Rounded ones would not do for
/// that.
std::optional<WinogradFilters> winograd_for_fixed_image(const Target& target, const Node& node, const Stage& stage) {
  constexpr int64_t kLongestSide = 1 << 14;
  const auto is_fixed = [](const Dim& side) {
    return provably_less(1, side) && side.is_constant() && side.value() <= kLongestSide;
  };
  if (stage.window.size() != 2 || target.rounds_products) return std::nullopt;
  Dims input = node.input(0).shape();
  const Dims& output = node.output().shape();
  if (!std::ranges::all_of(std::array{input[1], input[2], output[1], output[2]}, is_fixed)) return std::nullopt;
  if (!is_fixed(input[0])) input[0] = 1;
  input[3] = stage.input_channels;
  return fastest_winograd_filters(target, stage, Geometry(stage, shape_of(input)));
}

Wire product_chain(const Target& target, const Node& node, Stage stage, Wire matrix, int filter_axis) {
  const Dim rows = product(std::span(node.output().shape()).first(node.output().rank() - 1));
  // Scaling rows needs whole patches, and with few channels those cost more to gather than it saves.
  const bool has_few_channels = !stage.is_pointwise() && provably_less(stage.input_channels, 32 * stage.groups);
  const int64_t columns = stage.channels.value() / stage.groups;
  stage.has_constant_weights = matrix.is_constant();
  if (stage.has_constant_weights && !has_few_channels) {
    stage.form = Panels::best_form(target, matrix.dim(1 - filter_axis).value(), columns);
  }
  const bool is_scaled =
      stage.form == Form::kScaled || (stage.form == Form::kPaired && !provably_less(rows, kFewRows + 1));
  if (!is_scaled) stage.form = Panels::plain_form(target, stage.run_length(), columns);
  if (stage.form == Form::kPlain && stage.has_constant_weights) {
    stage.form = Panels::unscaled_form(target, stage.run_length(), columns);
  }
  stage.winograd = winograd_for_fixed_image(target, node, stage);
  if (stage.winograd) return emit(Chain{&target, {stage}}, {node.input(0), pack_winograd(*stage.winograd, matrix)});
  const Wire narrow = pack_narrow(target, stage, matrix, filter_axis);
  return emit(Chain{&target, {stage}},
              {node.input(0), narrow ? narrow : pack_floats(target, stage, matrix, filter_axis)});
}

Wire matmul_as_chain(const Target& target, const Node& node) {
  if (node.op.as<MatMul>() == nullptr || !is_weighted_product(node.output()) || !has_sized_weights(node)) return {};
  const Wire weights = node.input(1);
  const Stage stage{.kind = Stage::Kind::kProduct, .input_channels = weights.dim(0), .channels = weights.dim(1)};
  return product_chain(target, node, stage, weights, /*filter_axis=*/1);
}

Wire conv_as_chain(const Target& target, const Node& node) {
  const auto* conv = node.op.as<Conv>();
  if (conv == nullptr || conv->window.size() > 3 || !has_sized_weights(node)) return {};
  const Wire x = node.input(0);
  const Wire filters = node.input(1);
  const Dim& count = filters.dim(0);
  Stage stage{Stage::Kind::kProduct, conv->window, conv->groups, filters.dim(-1) * conv->groups, count};
  const int64_t group_inputs = filters.dim(-1).value();
  const int64_t group_outputs = count.value() / conv->groups;
  const bool fits_in_lanes = group_inputs == group_outputs && target.kernels.lanes % group_inputs == 0;
  if (conv->groups == 1 || !is_row_window(conv->window) || (group_inputs != 1 && !fits_in_lanes)) {
    return product_chain(target, node, stage, reshape(filters, {count, -1}), /*filter_axis=*/0);
  }
  stage.kind = Stage::Kind::kDepthwise;
  stage.input_channels = count;
  stage.groups = count.value() / group_inputs;
  const Wire weights = transpose(reshape(filters, {count, -1, conv->window.back().size, group_inputs}), {1, 3, 2, 0});
  return emit(Chain{&target, {stage}}, {repeat_channels(x, group_outputs / group_inputs), weights});
}

Wire pool_as_chain(const Target& target, const Node& node) {
  const auto* pool = node.op.as<Pool>();
  if (pool == nullptr || !is_float_work(node) || !is_row_window(pool->window)) return {};
  return emit(Chain{&target, {{.kind = Stage::Kind::kPool, .window = pool->window, .pool = pool->kind}}}, node.inputs);
}

Wire take_addition(const Binary& op, const Node& node) {
  if (op.kind != BinaryKind::kAdd || !is_float_work(node)) return {};
  // The later of two candidates, so that the other's result need not wait for it.
  const int later = node.input(0).id() > node.input(1).id() ? 0 : 1;
  for (const int side : {later, 1 - later}) {
    const Wire y = node.input(side);
    const Wire other = node.input(1 - side);
    std::optional<OpenChain> open = OpenChain::of(y);
    if (!open || open->last().kind == Stage::Kind::kPool || open->last().bounds != Bounds{}) continue;
    if (other.is_constant() && is_per_channel(other, y) && !open->slot(Stage::kBias)) {
      open->slot(Stage::kBias) = as_channel_vector(other, y);
      return open->close();
    }
    if (other.shape() == y.shape() && open->last().kind == Stage::Kind::kProduct && !open->slot(Stage::kAddend)) {
      open->slot(Stage::kAddend) = other;
      return open->close();
    }
  }
  return {};
}

Wire take_clamp(const Unary& op, const Node& node) {
  std::optional<OpenChain> open = OpenChain::of(node.input(0));
  if (op.kind != UnaryKind::kClamp || !open || open->last().kind == Stage::Kind::kPool ||
      open->last().bounds != Bounds{}) {
    return {};
  }
  open->last().bounds = {static_cast<float>(op.alpha), static_cast<float>(op.beta)};
  return open->close();
}

Program with_inputs_swapped(Program program, int first, int second) {
  for (Program::Instruction& instruction : program.instructions) {
    for (int& id : instruction.operands) {
      if (id == first || id == second) id = first + second - id;
    }
  }
  return program;
}

Wire take_program(const Elementwise& op, const Node& node) {
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Wire y = node.input(i);
    const auto lines_up = [&](Wire other) { return other.shape() == y.shape() || is_per_channel(other, y); };
    std::optional<OpenChain> open = OpenChain::of(y);
    if (!open || !open->last().program.empty() || !std::ranges::all_of(node.inputs, lines_up)) continue;
    Wires operands = node.inputs;
    std::swap(operands[0], operands[i]);
    open->last().program = with_inputs_swapped(op.program, 0, i);
    open->inputs.insert(open->inputs.end(), operands.begin() + 1, operands.end());
    return open->close();
  }
  return {};
}

/// MobileNet's block is the model: a product, a depthwise convolution or pooling, and a pointwise product. A network's
/// first convolution may come before, and pooling after. Only one window may overlap the rows of an earlier stage, or
/// each thread would have to compute too many of its neighbour's rows again.
bool is_worth_joining(const std::vector<Stage>& before, const Stage& next) {
  constexpr int64_t kFewChannels = 8;
  const Stage& last = before.back();
  if (last.window.size() != 2 || next.window.size() != 2) return false;
  if (next.kind == Stage::Kind::kProduct) {
    const bool is_stem =
        before.size() == 1 && last.kind == Stage::Kind::kProduct && provably_less(last.input_channels, kFewChannels);
    return next.is_pointwise() && (last.kind == Stage::Kind::kDepthwise || is_stem);
  }
  if (next.kind == Stage::Kind::kPool && next.window[0].span() <= next.window[0].stride) return true;
  const auto is_product = [](const Stage& stage) { return stage.kind == Stage::Kind::kProduct; };
  return std::ranges::all_of(before, is_product);
}

Wire join_chains(const Chain& op, const Node& node) {
  std::optional<OpenChain> open = OpenChain::of(node.input(0));
  if (!open || op.stages.size() != 1 || open->chain.stages.size() == Chain::kMostStages) return {};
  // A product of one row takes so little time that each step saved shows.
  const bool is_one_row = product(node.output().shape()) == node.output().dim(-1) && op.stages[0].window.empty() &&
                          open->last().window.empty();
  if (!is_one_row && !is_worth_joining(open->chain.stages, op.stages[0])) return {};
  open->chain.stages.push_back(op.stages[0]);
  open->last().first_input = static_cast<int>(open->inputs.size());
  open->inputs.insert(open->inputs.end(), node.inputs.begin() + 1, node.inputs.end());
  return open->close();
}

/// A strided convolution of a few channels copies each input row anyway, and may as well transpose it then.
Wire read_planes(const Chain& op, const Node& node) {
  constexpr int64_t kMostChannels = 4;
  const auto* transposed = node.input(0).op<Transpose>();
  const Stage& stage = op.stages[0];
  const auto is_strided = [](const WindowAxis& axis) { return axis.stride > 1; };
  if (transposed == nullptr || transposed->order != Axes{0, 2, 3, 1} || stage.reads_planes || stage.takes_codes ||
      stage.kind != Stage::Kind::kProduct || stage.groups != 1 || stage.window.size() != 2 ||
      !std::ranges::all_of(stage.window, is_strided) || stage.input_channels.value() > kMostChannels) {
    return {};
  }
  const int64_t depth = window_shape(stage.window).count() * stage.input_channels.value();
  if (Panels(*op.target, depth, stage.channels.value(), stage.form).blocks() > 1) return {};
  Chain chain = op;
  chain.stages[0].reads_planes = true;
  Wires inputs = node.inputs;
  inputs[0] = inputs[0].operand(0);
  return emit(chain, inputs);
}

}  // namespace

Wire repeat_channels(Wire x, int64_t times) {
  if (times == 1) return x;
  Dims shape = x.shape();
  shape.emplace_back(times);
  const Wire repeated = broadcast_to(unsqueeze(x, {-1}), shape);
  shape.pop_back();
  shape.back() = shape.back() * times;
  return reshape(repeated, shape);
}

Rules layer_rules(const Target& target) {
  return {
      rule("pack-matmul", target, matmul_as_chain),
      rule("pack-conv", target, conv_as_chain),
      rule("tune-pool", target, pool_as_chain),
      rule("fuse-addition", take_addition),
      rule("fuse-clamp", take_clamp),
  };
}

Rules chain_rules() {
  return {rule("fuse-program", take_program), rule("join-chains", join_chains), rule("read-planes", read_planes)};
}

}  // namespace runnel::cpu

// Softmax and the normalizations.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/conv.h"
#include "ops/normalize.h"
#include "ops/search.h"

namespace runnel::onnx {
namespace {

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-5F); }

/// Before opset 13, all the axes from `axis` on counted as one.
Wire along_softmax_axis(const Call& call, FunctionRef<Wire(Wire x, int axis)> apply) {
  const Wire x = call.input(0);
  const bool flattens = call.integer("opset", call.opset()) < 13;  // QLinearSoftmax names the opset to follow.
  const int axis = call.axis("axis", flattens ? std::min(1, x.rank() - 1) : -1, x.rank());
  if (!flattens || product(dims(x, axis + 1, x.rank())) == 1) return apply(x, axis);
  return reshape(apply(flatten(x, axis), 1), x.shape());
}

Lowering lower_softmax(bool logarithm) {
  return [logarithm](const Call& call) {
    return along_softmax_axis(call, [&](Wire x, int axis) { return softmax(x, axis, logarithm); });
  };
}

Wire lower_hardmax(const Call& call) {
  return along_softmax_axis(call, [](Wire x, int axis) {
    return x.dim(axis) == 0 ? x : cast_like(equal(positions(x, axis), arg_extreme(x, axis)), x);
  });
}

/// Normalizes over all the axes from `axis` on.
Wire normalize_from(Wire x, int axis, const Normalize& op) {
  return reshape(emit(op, {join_axes(x, axis, x.rank() - axis)}), x.shape());
}

/// Values for each channel, shaped to broadcast with the channels-first `x`.
Wire per_channel(Wire values, Wire x) {
  require(!differ(product(values.shape()), x.dim(1)), "{} channels cannot have the values {}", x.dim(1), values.type());
  return along(cast_like(values, x), 0, x.rank() - 1);
}

Wire variance(Wire x, Wire centre, const Axes& axes) { return mean((x - centre) * (x - centre), axes); }

Axes all_but_channels(Wire x) { return joined({0}, axis_range(2, x.rank())); }

Results lower_batch_normalization(const Call& call) {
  const Wire given = call.input(0);
  const Wire x = given.rank() == 1 ? unsqueeze(given, {1}) : given;
  expect_rank_at_least(x, 2, "the input");
  const bool is_spatial = call.flag("spatial", true) || call.input(1).rank() == 1;
  const auto normalized = [&](Wire centre, Wire spread) {
    const Wire scale = cast_like(call.input(1), x) / sqrt(spread + epsilon_of(call));
    const Wire shift = cast_like(call.input(2), x) - centre * scale;
    return reshape(is_spatial ? x * per_channel(scale, x) + per_channel(shift, x) : x * scale + shift, given.shape());
  };
  const Wire running_mean = cast_like(call.input(3), x);
  const Wire running_variance = cast_like(call.input(4), x);
  const bool is_training =
      call.opset() >= 14 ? call.flag("training_mode") : call.wants_output(1) && !call.flag("is_test");
  if (!is_training) {
    return {normalized(running_mean, running_variance), call.input(3), call.input(4), call.input(3), call.input(4)};
  }

  const Axes axes = is_spatial ? all_but_channels(x) : Axes{0};
  const Wire centre = squeeze(mean(x, axes), axes);
  const Wire spread = squeeze(variance(x, mean(x, axes), axes), axes);
  const double momentum = call.real("momentum", 0.9F);
  return {normalized(centre, spread), cast_like(running_mean * momentum + centre * (1 - momentum), call.input(3)),
          cast_like(running_variance * momentum + spread * (1 - momentum), call.input(4)), centre, spread};
}

Wire lower_instance_normalization(const Call& call) {
  const Wire x = call.input(0);
  expect_rank_at_least(x, 3, "the input");
  return normalize_from(x, 2, {epsilon_of(call)}) * per_channel(call.input(1), x) + per_channel(call.input(2), x);
}

Wire lower_group_normalization(const Call& call) {
  const Wire x = call.input(0);
  expect_rank_at_least(x, 2, "the input");
  const int64_t groups = checked_count(call.get<int64_t>("num_groups"), "the number of groups");
  const Wire y = normalize_from(split_axis(x, 1, {groups, floor_div(x.dim(1), groups)}), 2, {epsilon_of(call)});
  // Opset 18 has a scale and a bias for each group.
  const Wire target = call.opset() < 21 && call.fixed_dim(1, 0) == groups ? y : reshape(y, x.shape());
  return reshape(target * per_channel(call.input(1), target) + per_channel(call.input(2), target), x.shape());
}

Results lower_layer_normalization(const Call& call) {
  const Wire x = widened(call.input(0));
  const int axis = call.axis("axis", -1, x.rank());
  Wire y = normalize_from(x, axis, {epsilon_of(call)}) * cast_like(call.input(1), x);
  if (call.has_input(2)) y = y + cast_like(call.input(2), x);
  y = cast_like(y, call.input(0));
  if (call.output_count() == 1) return y;

  const Axes axes = axis_range(axis, x.rank());
  const DType stash = call.dtype("stash_type", DType::kFloat32);
  const Wire centre = mean(x, axes);
  return {y, cast(centre, stash), cast(1 / sqrt(variance(x, centre, axes) + epsilon_of(call)), stash)};
}

Results lower_rms_normalization(const Call& call) {
  const Wire x = widened(call.input(0));
  const int axis = call.axis("axis", -1, x.rank());
  const Wire y = normalize_from(x, axis, {epsilon_of(call), /*centre=*/false}) * cast_like(call.input(1), x);
  if (call.output_count() == 1) return cast_like(y, call.input(1));
  return {cast_like(y, call.input(1)), 1 / sqrt(mean(x * x, axis_range(axis, x.rank())) + epsilon_of(call))};
}

Wire lower_lp_normalization(const Call& call) {
  const Wire x = call.input(0);
  const Axes axes = {call.axis("axis", -1, x.rank())};
  const int64_t p = call.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, but is {}", p);
  const Wire norm = p == 1 ? sum(abs(x), axes) : sqrt(sum(x * x, axes));
  return x / select(~equal(norm, 0), norm, 1);
}

Wire lower_lrn(const Call& call) {
  const Wire x = call.input(0);
  expect_rank_at_least(x, 2, "the input");
  const int64_t size = checked_count(call.get<int64_t>("size"), "the size");
  const WindowAxis window{.size = size, .pad_before = (size - 1) / 2, .pad_after = size / 2};
  const Wire squares = reshape(x * x, {x.dim(0), x.dim(1), product(dims(x, 2, x.rank()))});
  const Wire sums = reshape(emit(Pool{PoolKind::kSum, {window}}, {squares}), x.shape());
  const double factor = call.real("alpha", 1e-4F) / static_cast<double>(size);
  return x * exp(log(sums * factor + call.real("bias", 1)) * -call.real("beta", 0.75));
}

Wire lower_mean_variance_normalization(const Call& call) {
  const Wire x = call.input(0);
  Axes axes = to_axes(call.integers("axes", {0, 2, 3}));
  // The two flags are those of the experimental operator.
  if (axes.empty() || call.flag("across_channels")) axes = identity_order(x.rank());
  const Wire centre = mean(x, axes);
  if (!call.flag("normalize_variance", true)) return x - centre;
  return (x - centre) / (sqrt(variance(x, centre, axes)) + call.real("epsilon", 1e-9F));
}

}  // namespace

OperatorTable normalization_operators() {
  return {
      {"BatchNormalization", in_float32(lower_batch_normalization)},
      {"GroupNormalization", in_float32(lower_group_normalization)},
      {"Hardmax", lower_hardmax},
      {"InstanceNormalization", in_float32(lower_instance_normalization)},
      {"LRN", in_float32(lower_lrn)},
      {"LayerNormalization", lower_layer_normalization},
      {"LogSoftmax", lower_softmax(true)},
      {"LpNormalization", in_float32(lower_lp_normalization)},
      {"MeanVarianceNormalization", in_float32(lower_mean_variance_normalization)},
      {"RMSNormalization", lower_rms_normalization},
      {"Softmax", lower_softmax(false)},
  };
}

}  // namespace runnel::onnx

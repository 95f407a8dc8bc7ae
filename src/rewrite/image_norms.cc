// Instance and group norms are defined on channels-first images. Computing their statistics in place spares two
// transposes, and lets the scale, bias and activation that follow fuse with the last pass.
#include "ops/elementwise.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "rewrite/rules.h"

namespace runnel {
namespace {

/// For each channel of a channels-last image, the mean over all pixels of its group of channels.
Wire group_means(Wire image, const Dim& groups) {
  Axes spatial = identity_order(image.rank() - 1);
  spatial.erase(spatial.begin());
  const Wire means = reduce(ReduceKind::kMean, image, spatial);
  const Dims grouped = {image.dim(0), groups, floor_div(image.dim(-1), groups)};
  return reshape(broadcast_to(reduce(ReduceKind::kMean, reshape(means, grouped), {2}), grouped), means.shape());
}

Wire normalize_channels_last(const Normalize& op, const Node& node) {
  const Wire runs = node.input(0);
  const Wire planes = runs.op<Reshape>() != nullptr ? runs.operand(0) : runs;
  if (runs.rank() != 3 || planes.rank() < 3 || planes.op<Transpose>() == nullptr || planes.is_constant()) return {};
  const Wire image = planes.operand(0);
  const Dim& groups = runs.dim(1);
  if (planes != move_axis(image, -1, 1) || runs.dim(0) != image.dim(0)) return {};
  if (!groups.is_constant() || groups == 0 || floor_div(image.dim(-1), groups) * groups != image.dim(-1)) return {};

  const Wire centred = op.centre ? image - group_means(image, groups) : image;
  const Wire deviation = unary(UnaryKind::kSqrt, group_means(centred * centred, groups) + op.epsilon);
  return reshape(move_axis(centred * unary(UnaryKind::kReciprocal, deviation), -1, 1), runs.shape());
}

}  // namespace

Rule image_norms_in_place() { return rule("normalize-channels-last", normalize_channels_last); }

}  // namespace runnel

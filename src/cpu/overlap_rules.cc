// Spares transposed convolutions the summing of their patches, where that can be done.
#include <algorithm>

#include "cpu/steps.h"
#include "ops/elementwise.h"
#include "ops/views.h"
#include "rewrite/products.h"
#include "rewrite/rules.h"

namespace runnel::cpu {
namespace {

/// Each pixel of `blocks` holds a block of the image, as large as the window's strides.
Wire blocks_to_image(Wire blocks, const Window& window, const Dim& channels) {
  const auto axes = static_cast<int>(window.size());
  Dims shape(blocks.shape().begin(), blocks.shape().end() - 1);
  Dims image = {blocks.dim(0)};
  Axes order = {0};
  for (int axis = 0; axis < axes; ++axis) {
    shape.emplace_back(window[axis].stride);
    image.push_back(blocks.dim(axis + 1) * window[axis].stride);
    order.insert(order.end(), {axis + 1, axes + axis + 1});
  }
  shape.push_back(channels);
  image.push_back(channels);
  order.push_back(2 * axes + 1);
  return reshape(transpose(reshape(blocks, shape), order), image);
}

bool has_room_for_blocks(const Window& window) { return 2 * window.size() + 2 <= kMaxRank; }

/// Patches that just tile the image need only be moved.
Wire tiling_as_transpose(const OverlapAdd& op, const Node& node) {
  const Wire patches = node.input(0);
  for (int axis = 0; axis < std::ssize(op.window); ++axis) {
    const WindowAxis& along = op.window[axis];
    if (along.span() != along.size || along.size != along.stride || along.pad_before != 0) return {};
    if (node.output().dim(axis + 1) != patches.dim(axis + 1) * along.size) return {};
  }
  return has_room_for_blocks(op.window) ? blocks_to_image(patches, op.window, node.output().dim(-1)) : Wire();
}

/// Where patches are a whole number of strides long, each block of the image gets one part from each of a few
/// neighbouring inputs. That is an ordinary convolution, with no patches to store and sum.
Wire overlap_as_conv(const OverlapAdd& op, const Node& node) {
  const Wire patches = node.input(0);
  const auto* product = patches.op<Conv>();
  if (product == nullptr || product->groups != 1 || patches.uses() != 1 || !patches.operand(1).is_constant() ||
      !std::ranges::all_of(product->window, &WindowAxis::is_pointwise) || !has_room_for_blocks(op.window)) {
    return {};
  }
  const auto axes = static_cast<int>(op.window.size());
  Conv conv;
  Dims split;  // The filters as [part, place within the block] for each axis, then output and input channels.
  for (int axis = 0; axis < axes; ++axis) {
    const WindowAxis& along = op.window[axis];
    const int64_t parts = along.size / along.stride;
    const Dim covered = (patches.dim(axis + 1) + (parts - 1)) * along.stride;
    if (along.dilation != 1 || along.size % along.stride != 0 || along.pad_before < 0 ||
        !provably_less(node.output().dim(axis + 1) + along.pad_before, covered + 1)) {
      return {};
    }
    // A slice would hide the error that a negative size is.
    const Dim& size = node.output().dim(axis + 1);
    if (!size.is_constant() && !provably_less((patches.dim(axis + 1) - 1) * along.stride, size + 1)) return {};
    conv.window.push_back({.size = parts, .pad_before = parts - 1, .pad_after = parts - 1});
    split.insert(split.end(), {parts, along.stride});
  }
  const Dim& channels = node.output().dim(-1);
  split.insert(split.end(), {channels, patches.operand(1).dim(-1)});

  Wire filters = reshape(patches.operand(1), split);
  Axes order(2 * axes + 2, 2 * axes + 1);
  order[axes] = 2 * axes;
  Dims shape = {-1};
  for (int axis = 0; axis < axes; ++axis) {
    filters = slice(filters, 2 * axis, -1, INT64_MIN, -1);
    order[axis] = 2 * axis + 1;
    order[axes + 1 + axis] = 2 * axis;
    shape.emplace_back(conv.window[axis].size);
  }
  shape.push_back(split.back());
  Wire image =
      blocks_to_image(emit(conv, {patches.operand(0), reshape(transpose(filters, order), shape)}), op.window, channels);
  for (int axis = 0; axis < axes; ++axis) {
    const Dim first = op.window[axis].pad_before;
    image = slice(image, axis + 1, first, first + node.output().dim(axis + 1));
  }
  return image;
}

/// Whether an element's channel, of `channels`, is the same before and after the node that made `x`.
bool only_moves_pixels(Wire x, int64_t channels) {
  if (x.op<Reshape>() != nullptr) return true;
  const auto* transposed = x.op<Transpose>();
  const auto* sliced = x.op<Slice>();
  if (transposed == nullptr && sliced == nullptr) return false;
  const int last = x.rank() - 1;
  const bool keeps_last = transposed != nullptr ? transposed->order.back() == last : sliced->axis != last;
  return channels == 1 || (keeps_last && x.dim(last).is_constant() && x.dim(last).value() % channels == 0);
}

bool follows_convolution(Wire x) {
  while (x.uses() == 1 && is_one_of<Unary, Binary>(x.producer()->op)) x = x.operand(0);
  return x.uses() == 1 && x.op<Conv>() != nullptr;
}

/// A bias, norm or activation comes before the blocks are moved into place, where the convolution can take it in.
Wire finish_blocks_first(const Node& node) {
  if (!is_one_of<Unary, Binary>(node.op) || !is_float_work(node)) return {};
  const Wire operand = node.inputs.size() > 1 ? node.input(1) : Wire();
  if (operand && !(operand.is_constant() && is_per_channel(operand, node.input(0)))) return {};
  const int64_t channels = operand ? product(operand.shape()).value() : 1;
  if (channels == 0 || node.output().shape() != node.input(0).shape()) return {};

  std::vector<const Node*> moves;
  Wire blocks = node.input(0);
  for (; blocks.uses() == 1 && only_moves_pixels(blocks, channels); blocks = blocks.operand(0)) {
    moves.push_back(blocks.producer());
  }
  if (moves.empty() || !follows_convolution(blocks)) return {};
  const Dim& width = blocks.dim(-1);
  if (!width.is_constant() || width.value() % channels != 0) return {};

  Wires inputs = {blocks};
  if (operand)
    inputs.push_back(
        reshape(broadcast_to(reshape(operand, {channels}), {width.value() / channels, channels}), {width}));
  Wire y = emit(node.op, inputs);
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
    inputs = (*move)->inputs;
    inputs[0] = y;
    y = emit((*move)->op, inputs);
  }
  return y;
}

}  // namespace

Rules overlap_rules() {
  return {
      rule("tiling-as-transpose", tiling_as_transpose),
      rule("overlap-as-conv", overlap_as_conv),
      {"finish-blocks-first", finish_blocks_first},
  };
}

}  // namespace runnel::cpu

#include "rewrite/narrow_weights.h"

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/views.h"

namespace runnel {
namespace {

using Found = std::optional<NarrowWeights>;

/// Recipes are this short, unless they are something else.
constexpr int kMostSteps = 8;

/// The 16-bit floats that were widened and rearranged into `x`, rearranged likewise.
Wire halves_of(Wire x, int steps_left) {
  if (x.op<Cast>() != nullptr) return is_half(x.operand(0).dtype()) ? x.operand(0) : Wire();
  const Op& op = x.producer()->op;
  if (steps_left == 0 || (!op.is_view() && op.as<Concat>() == nullptr)) return {};
  Wires inputs = x.producer()->inputs;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!op.traits().moves(i)) continue;
    inputs[i] = halves_of(inputs[i], steps_left - 1);
    if (!inputs[i] || inputs[i].dtype() != inputs[0].dtype()) return {};
  }
  return emit(op, inputs);
}

/// From dequantized codes, which `arrange` brings to [filters, blocks, block].
Found from_blocks(Wire decoded, FunctionRef<Wire(Wire)> arrange) {
  if (decoded.op<Dequantize>() == nullptr || decoded.operand(0).shape() != decoded.shape()) return std::nullopt;
  const auto arranged = [&](int input) { return arrange(with_rank(decoded.operand(input), decoded.rank())); };
  const Wire codes = arranged(0);
  const int bits = bit_width(codes.dtype());
  if (!is_integer(codes.dtype()) || (bits != 8 && bits != 4) || arranged(1).dim(2) != 1 || arranged(2).dim(2) != 1) {
    return std::nullopt;
  }
  const auto for_each_block = [&](int input) {
    return broadcast_to(squeeze(arranged(input), {2}), {codes.dim(0), codes.dim(1)});
  };
  return NarrowWeights{reshape(codes, {codes.dim(0), -1}), for_each_block(1), for_each_block(2), codes.dim(2).value()};
}

Found codes_of(Wire matrix, int filter_axis, int steps_left);

/// Filters that were joined, as those of queries, keys and values are.
Found joined_filters(const Node& concatenation, int filter_axis, int steps_left) {
  std::array<Wires, 3> parts;
  Found first;
  for (const Wire& input : concatenation.inputs) {
    const Found part = codes_of(input, filter_axis, steps_left);
    if (!first) first = part;
    if (!part || part->block != first->block || part->values.dtype() != first->values.dtype()) return std::nullopt;
    parts[0].push_back(part->values);
    parts[1].push_back(part->scales);
    parts[2].push_back(part->zero_points);
  }
  return NarrowWeights{concat(parts[0], 0), concat(parts[1], 0), concat(parts[2], 0), first ? first->block : 0};
}

/// The padding of the last block is cropped.
Found cropped(Found whole, const Dim& depth) {
  if (!whole || ceil_div(depth, whole->block) != whole->scales.dim(1)) return std::nullopt;
  whole->values = slice(whole->values, 1, 0, depth);
  return whole;
}

Found codes_of(Wire matrix, int filter_axis, int steps_left) {
  if (steps_left-- == 0) return std::nullopt;
  const int depth_axis = 1 - filter_axis;
  const Wire source = matrix.operand(0);
  if (matrix.op<Transpose>() != nullptr) {
    return codes_of(source, matrix.op<Transpose>()->order[filter_axis], steps_left);
  }
  if (matrix.op<Concat>() != nullptr && matrix.op<Concat>()->axis == filter_axis) {
    return joined_filters(*matrix.producer(), filter_axis, steps_left);
  }
  if (matrix.op<Pad>() != nullptr) {
    Dims crop(4, 0);
    crop[2 + depth_axis] = matrix.dim(depth_axis) - source.dim(depth_axis);
    const bool only_crops = matrix.operand(1).type().contents == crop && provably_less(crop[2 + depth_axis], 0);
    return only_crops ? cropped(codes_of(source, filter_axis, steps_left), matrix.dim(depth_axis)) : std::nullopt;
  }
  if (matrix.op<Reshape>() != nullptr) {
    const int own_axis = filter_axis == 0 ? 0 : -1;
    if (source.rank() < 2 || source.dim(own_axis) != matrix.dim(filter_axis)) return std::nullopt;
    if (source.rank() == 3) return from_blocks(source, [&](Wire x) { return move_axis(x, own_axis, 0); });
    // The filters of a pointwise convolution.
    const bool is_pointwise = filter_axis == 0 && source.dim(-1) == matrix.dim(1);
    return is_pointwise ? from_blocks(source, [](Wire x) { return reshape(x, {x.dim(0), 1, x.dim(-1)}); })
                        : std::nullopt;
  }
  return from_blocks(matrix, [&](Wire x) { return unsqueeze(move_axis(x, filter_axis, 0), {1}); });
}

}  // namespace

std::optional<NarrowWeights> NarrowWeights::of(Wire matrix, int filter_axis) {
  if (!matrix.is_constant()) return std::nullopt;
  if (const Wire halves = halves_of(matrix, kMostSteps)) return NarrowWeights{move_axis(halves, filter_axis, 0)};
  return codes_of(matrix, filter_axis, kMostSteps);
}

}  // namespace runnel

// Operators that join, cut, pad and reverse. Codes pass through as they are.
#include "tflite/codes.h"
#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

Expr concatenation(const Call& call) {
  const auto& options = call.options<schema::ConcatenationOptions>();
  const TensorDef& output = call.output_tensor();
  Exprs parts;
  for (int i = 0; i < call.input_count(); ++i) {
    const bool differs =
        is_quantized(call.input_tensor(i)) && is_quantized(output) && !same_codes(call.input_tensor(i), output);
    parts.push_back(differs ? call.result(call.real(i)) : call.input(i));
  }
  Expr whole = concat(parts, options.axis());
  if (options.activation() == schema::Activation::NONE) return whole;
  return call.result(decode(whole, output), options.activation());
}

/// One size may be -1, to stand for the rest.
Exprs split_by_sizes(const Call& call) {
  const int64_t axis = call.integer(2);
  const Expr given = call.sizes(1);
  const Expr rest = sizes_of(call.input(0), {axis}) - reduce("ReduceSum", given, {0});
  const Expr sizes = given + as_int64(less(given, 0)) * rest;
  return node("Split", {call.input(0), sizes}, {{"axis", axis}}, call.output_count());
}

/// A size of -1 reaches to the end.
Expr slice_input(const Call& call) {
  const Expr begin = call.sizes(1);
  const Expr given = call.sizes(2);
  const Expr size = given + as_int64(less(given, 0)) * (shape_of(call.input(0)) - begin + 1);
  return node("Slice", {call.input(0), begin, begin + size});
}

/// One entry of a STRIDED_SLICE, which is one item of a NumPy index.
class SliceEntry {
 public:
  SliceEntry(const Call& call, int index)
      : call_(call), options_(call.options<schema::StridedSliceOptions>()), index_(index) {}

  /// From the steps, which of all the inputs are most surely stored.
  static int64_t count_of(const Call& call) { return stored_shape(call.input_tensor(3)).count(); }

  bool is_ellipsis() const { return is_in(options_.ellipsis_mask()); }
  bool adds_axis() const { return !is_ellipsis() && is_in(options_.new_axis_mask()); }
  bool drops_axis() const { return is_in(options_.shrink_axis_mask()); }

  Expr apply(const Expr& x, int64_t axis) const {
    const Expr axes = call_.list({axis});
    if (drops_axis()) {
      const Expr position = is_in(options_.begin_mask()) ? call_.list({0}) : element(1);
      if (!call_.is_stored(1)) return gather(x, position, axis);  // Keeps the size known.
      return node("Slice", {x, position, position + 1 + as_int64(less(position, 0)) * sizes_of(x, {axis}), axes});
    }
    const Expr step = element(3);
    const auto by_direction = [&](int64_t forward, int64_t backward) {
      return where(greater(step, 0), call_.list({forward}), call_.list({backward}));
    };
    const Expr begin = is_in(options_.begin_mask()) ? by_direction(0, INT64_MAX) : element(1);
    Expr end = options_.end_is_offset() ? element(1) + element(2) : element(2);
    if (is_in(options_.end_mask())) end = by_direction(INT64_MAX, INT64_MIN);
    return node("Slice", {x, begin, end, axes, step});
  }

 private:
  bool is_in(uint32_t mask) const { return (mask >> index_ & 1) != 0; }
  Expr element(int input) const {
    return gather(reshape(call_.sizes(input), Integers{count_of(call_)}), call_.list({index_}));
  }

  const Call& call_;
  const schema::StridedSliceOptions& options_;
  int index_;
};

Expr strided_slice(const Call& call) {
  const int64_t count = SliceEntry::count_of(call);
  require(count <= kMaxRank, "it has {} entries", count);
  std::vector<std::pair<SliceEntry, int64_t>> cuts;
  Integers added;
  Integers dropped;
  bool is_past_ellipsis = false;
  for (int index = 0; index < count; ++index) {
    const SliceEntry entry(call, index);
    const int64_t axis = is_past_ellipsis ? index - count : index;
    if (entry.is_ellipsis()) {
      is_past_ellipsis = true;
    } else if (entry.adds_axis()) {
      added.push_back(axis);
    } else {
      cuts.emplace_back(entry, axis);
      if (entry.drops_axis()) dropped.push_back(axis);
    }
  }
  Expr x = unsqueeze(call.input(0), added);
  for (const auto& [entry, axis] : cuts) x = entry.apply(x, axis);
  return squeeze(x, dropped);
}

/// From a pair for each axis to ONNX's order.
Expr pad_amounts(const Call& call) { return flatten(transpose(as_int64(call.input(1)), {1, 0})); }

Expr zero_code(const Call& call) {
  const TensorDef& output = call.output_tensor();
  return is_quantized(output) ? Codes::stored(call.input(0), output).zero_point : Expr();
}

Expr pad_input(const Call& call) {
  return node("Pad", {call.input(0), pad_amounts(call), call.has_input(2) ? call.input(2) : zero_code(call)});
}

Expr mirror_pad(const Call& call) {
  const Exprs inputs = {call.input(0), pad_amounts(call)};
  if (call.options<schema::MirrorPadOptions>().is_symmetric()) return node("runnel.SymmetricPad", inputs);
  return node("Pad", inputs, {{"mode", "reflect"}});
}

Expr reverse(const Call& call) {
  const Expr axes = call.sizes(1);
  const auto for_each_axis = [&](int64_t value) { return expand(call.writer().integer(value), shape_of(axes)); };
  return node("Slice", {call.input(0), for_each_axis(-1), for_each_axis(INT64_MIN), axes, for_each_axis(-1)});
}

Expr reverse_sequence(const Call& call) {
  const auto& options = call.options<schema::ReverseSequenceOptions>();
  Integers order = count_up(0, call.rank(0));
  std::erase(order, options.sequence_axis());
  std::erase(order, options.batch_axis());
  order = joined({options.sequence_axis(), options.batch_axis()}, order);
  require(std::ssize(order) == call.rank(0), "its axes do not suit an input of rank {}", call.rank(0));
  Integers inverse(order.size());
  for (int axis = 0; axis < call.rank(0); ++axis) inverse[order[axis]] = axis;
  return transpose(node("ReverseSequence", {transpose(call.input(0), order), call.sizes(1)}), inverse);
}

/// The number of axes that SPACE_TO_BATCH_ND and its inverse cut into blocks.
int64_t block_rank(const Call& call) {
  const int64_t rank = stored_shape(call.input_tensor(1)).count();
  require(rank >= 1 && 2 * rank + 2 <= kMaxRank, "it cannot have blocks of {} axes", rank);
  return rank;
}

/// [batch, y, x, channels] becomes [batch, y / by, by, x / bx, bx, channels], and then the blocks' axes go first.
Expr space_to_batch(const Call& call) {
  const int64_t rank = block_rank(call);
  const Exprs amounts = split(as_int64(call.input(2)), 1, 2);
  const Expr x =
      node("Pad", {call.input(0), flatten(concat(amounts)), zero_code(call), call.list(count_up(1, rank + 1))});
  const Expr blocks = call.sizes(1);
  const Expr grid = sizes_of(x, count_up(1, rank + 1)) / blocks;
  const Expr pairs = flatten(concat({unsqueeze(grid, {1}), unsqueeze(blocks, {1})}, 1));
  const Expr channels = sizes_of(x, {rank + 1});
  Integers order(2 * rank + 2, 0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    order[axis] = 2 * axis + 2;
    order[rank + 1 + axis] = 2 * axis + 1;
  }
  order.back() = 2 * rank + 1;
  const Expr moved = transpose(reshape(x, concat({sizes_of(x, {0}), pairs, channels})), order);
  return reshape(moved, concat({sizes_of(x, {0}) * reduce("ReduceProd", blocks, {0}), grid, channels}));
}

Expr batch_to_space(const Call& call) {
  const int64_t rank = block_rank(call);
  const Expr x = call.input(0);
  const Expr blocks = call.sizes(1);
  const Expr batch = sizes_of(x, {0}) / reduce("ReduceProd", blocks, {0});
  const Expr grid = sizes_of(x, count_up(1, rank + 1));
  const Expr channels = sizes_of(x, {rank + 1});
  Integers order = {rank};
  for (int64_t axis = 0; axis < rank; ++axis) order.insert(order.end(), {rank + 1 + axis, axis});
  const Expr moved = transpose(reshape(x, concat({blocks, batch, grid, channels})), joined(order, {2 * rank + 1}));
  const Exprs amounts = split(node("Neg", {as_int64(call.input(2))}), 1, 2);
  return pad(reshape(moved, concat({batch, grid * blocks, channels})), count_up(1, rank + 1), flatten(amounts[0]),
             flatten(amounts[1]));
}

template <class Options>
Translator by_blocks(std::string_view type) {
  return [type](const Call& call) {
    return channels_last(
        node(type, {channels_first(call.input(0))}, {{"blocksize", call.options<Options>().block_size()}}));
  };
}

}  // namespace

OperatorTable movement_operators() {
  return {
      {"BATCH_TO_SPACE_ND", batch_to_space},
      {"CONCATENATION", concatenation},
      {"DEPTH_TO_SPACE", by_blocks<schema::DepthToSpaceOptions>("DepthToSpace")},
      {"MIRROR_PAD", mirror_pad},
      {"PAD", pad_input},
      {"PADV2", pad_input},
      {"REVERSE_SEQUENCE", reverse_sequence},
      {"REVERSE_V2", reverse},
      {"SLICE", slice_input},
      {"SPACE_TO_BATCH_ND", space_to_batch},
      {"SPACE_TO_DEPTH", by_blocks<schema::SpaceToDepthOptions>("SpaceToDepth")},
      {"SPLIT", [](const Call& call) { return split(call.input(1), call.integer(0), call.output_count()); }},
      {"SPLIT_V", split_by_sizes},
      {"STRIDED_SLICE", strided_slice},
  };
}

}  // namespace runnel::tflite

// Translations of the operations that move elements.
#include <algorithm>

#include "nnrt/translators.h"

namespace runnel::nnrt {
namespace {

Array size_of(const Array& x, int64_t axis) { return sizes_of(x, axis, axis + 1); }

Integers block_of(const Translation& t) {
  Integers block = t.exactly(2, "block");
  check(block[0] > 0 && block[1] > 0, "a block's sides must be positive");
  return block;
}

/// Top, bottom, left and right.
Integers margins_of(const Translation& t) {
  Integers margins = t.exactly(4, "margins", {0, 0, 0, 0});
  check(std::ranges::min(margins) >= 0, "paddings and crops cannot be negative");
  return margins;
}

Array gather_blocks(const Translation& t, const Array& image) {
  const Integers block = block_of(t);
  const Integers margins = margins_of(t);
  const Array x = op("Pad", {image, {0, margins[0], margins[2], 0, 0, margins[1], margins[3], 0}});
  const Array rows = size_of(x, 1) / block[0];
  const Array columns = size_of(x, 2) / block[1];
  const Array blocks = reshape(x, {size_of(x, 0), rows, {block[0]}, columns, {block[1]}, size_of(x, 3)});
  return reshape(blocks.transpose({2, 4, 0, 1, 3, 5}),
                 {size_of(x, 0) * block[0] * block[1], rows, columns, size_of(x, 3)});
}

}  // namespace

int64_t axis_of(const Array& x, int64_t axis) {
  check(axis >= -x.rank() && axis < x.rank(), "{} has no axis {}", x.info(), axis);
  return axis < 0 ? axis + x.rank() : axis;
}

Array sizes_of(const Array& x, int64_t first, int64_t last) {
  return op("Shape", {x}, {{"start", first}, {"end", last}});
}

Array reshape(const Array& x, std::vector<Operand> parts) {
  return op("Reshape", {x, op("Concat", std::move(parts), {{"axis", 0}})});
}

Array positions(const Translation& t, int input) {
  const Array& given = t.stored_input(input);
  check(!is_real(given.dtype()), "input {} must hold integers, but is {}", input, given.info());
  return given.astype(DType::kInt64).reshape({-1});
}

Array batch_to_space(const Translation& t) {
  const Array x = t.input(0);
  check(x.rank() == 4, "the input must have four axes");
  const Integers block = block_of(t);
  const Integers crops = margins_of(t);
  const Array batch = size_of(x, 0) / block[0] / block[1];
  const Array blocks = reshape(x, {block, batch, sizes_of(x, 1, 4)}).transpose({2, 3, 0, 4, 1, 5});
  const Array whole = reshape(blocks, {batch, sizes_of(x, 1, 3) * block, size_of(x, 3)});
  const auto inside = [](int64_t before, int64_t after) {
    return Index::Slice{before, after > 0 ? -after : INT64_MAX};
  };
  return whole[{Index::Slice{}, inside(crops[0], crops[1]), inside(crops[2], crops[3])}];
}

/// NNRt's documents describe NCHW and its kernels take NHWC, so the declared result decides: only NCHW keeps axis 1.
Array space_to_batch(const Translation& t) {
  const Array x = t.input(0);
  const std::vector<int32_t>& declared = t.output(0).shape;
  check(x.rank() == 4 && declared.size() == 4, "the input and the output must have four axes");
  const std::vector<AxisInfo> axes = *x.info().shape;
  const auto keeps = [&](int axis) { return axes[axis].size == declared[axis]; };
  return keeps(1) && !keeps(3) ? channels_first(gather_blocks(t, channels_last(x))) : gather_blocks(t, x);
}

Array broadcast_to(const Translation& t) {
  Integers shape = t.integers("shape");
  std::ranges::replace(shape, -1, 1);  // Both keep the input's size.
  return op("Expand", {t.input(0), shape});
}

/// NNRt's documents make input 1 a list of sizes, and its kernels a tensor that has them. Its rank tells which.
Array crop(const Translation& t) {
  const Array x = t.input(0);
  const int64_t first = axis_of(x, t.integer("axis"));
  const int64_t count = x.rank() - first;
  const Array& model = t.stored_input(1);
  const bool lists_sizes = model.rank() == 1 && !is_real(model.dtype());
  const Array sizes = (lists_sizes ? positions(t, 1) : op("Shape", {model}))[Index::Slice{-count}];
  Integers offsets = t.integers("offsets", {0});
  if (offsets.size() == 1) offsets.resize(count, offsets[0]);
  return op("Slice", {x, offsets, sizes + offsets, arange(first, x.rank())});
}

Array one_hot(const Translation& t) {
  const Array values = op("Concat", {t.input(3).reshape({1}), t.input(2).reshape({1})}, {{"axis", 0}});
  return op("OneHot", {t.input(0), positions(t, 1).reshape({}), values}, {{"axis", t.integer("axis")}});
}

Array pad(const Translation& t) {
  const Array x = t.input(0);
  const Array amounts = positions(t, 1).reshape({x.rank(), 2}).transpose().reshape({-1});
  const int64_t mode = t.integer("mode");
  refuse_if(mode == 3, "the padding mode 3 is reserved");
  if (mode == 2) return op("runnel.SymmetricPad", {x, amounts});
  if (mode == 1) return op("Pad", {x, amounts}, {{"mode", "reflect"}});
  return op("Pad", {x, amounts, constant(t.real("value")).astype(x.dtype())});
}

/// Of repeated indices, one update stays.
Array scatter_into_zeros(const Translation& t) {
  const Array updates = t.input(1);
  const Array empty = t.builder().add("Expand", {zeros({}, updates.dtype()), positions(t, 2)})[0];
  return op("ScatterND", {empty, t.stored_input(0), updates});
}

Array slice(const Translation& t) {
  const Array starts = positions(t, 1);
  const Array sizes = positions(t, 2);
  const Array ends = op("Where", {sizes < 0, INT64_MAX, starts + sizes});
  return op("Slice", {t.input(0), starts, ends, t.has("axes") ? t.integers("axes") : Operand()});
}

/// A listed axis whose size is not 1 stays.
Array squeeze(const Translation& t) {
  Array x = t.input(0);
  if (!t.has("axes")) return op("Squeeze", {x});
  Integers axes = t.integers("axes");
  std::erase_if(axes, [&](int64_t axis) { return x.info().shape->at(axis_of(x, axis)).size.value_or(1) != 1; });
  return axes.empty() ? x : op("Squeeze", {x, axes});
}

Array stack(const Translation& t) {
  const int64_t axis = t.integer("axis");
  std::vector<Operand> parts = t.inputs();
  for (Operand& part : parts) part = op("Unsqueeze", {part, axis});
  return op("Concat", parts, {{"axis", axis}});
}

Array strided_slice(const Translation& t) {
  const Integers begins = t.constant(1);
  const Integers ends = t.constant(2);
  const Integers steps = t.constant(3);
  check(ends.size() == begins.size() && steps.size() == begins.size() && begins.size() < 64,
        "the begins, ends and strides must be as many");
  std::vector<Index> indices;
  for (size_t i = 0; i < begins.size(); ++i) {
    const auto is_marked = [&](std::string_view mask) { return (t.integer(mask) >> i & 1) != 0; };
    const auto bound = [&](std::string_view mask, int64_t given) {
      return is_marked(mask) ? std::nullopt : std::optional(given);
    };
    if (is_marked("ellipsis mask")) {
      indices.emplace_back(Index::Ellipsis{});
    } else if (is_marked("new axis mask")) {
      indices.emplace_back(Index::NewAxis{});
    } else if (is_marked("shrink mask")) {
      indices.emplace_back(begins[i]);
    } else {
      indices.emplace_back(Index::Slice{bound("begin mask", begins[i]), bound("end mask", ends[i]), steps[i]});
    }
  }
  return t.input(0).index(indices);
}

Array tile(const Translation& t) {
  Array x = t.input(0);
  Array repeats = positions(t, 1);
  while (x.rank() < repeats.size()) x = op("Unsqueeze", {x, 0});
  if (t.has("axes")) repeats = op("ScatterElements", {ones({x.rank()}, DType::kInt64), t.integers("axes"), repeats});
  return op("Tile", {x, repeats});
}

std::vector<Array> split(const Translation& t) {
  check(!t.has("count") || t.integer("count") == t.output_count(), "the count is not the number of outputs");
  const Array x = t.input(0);
  const int64_t axis = axis_of(x, t.integer("axis"));
  // Stated sizes must add up, whereas ONNX would make the last of equal parts smaller.
  const Operand sizes = t.has("sizes") ? Operand(t.integers("sizes"))
                                       : op("Expand", {size_of(x, axis) / t.output_count(), t.output_count()});
  return op_outputs("Split", {x, sizes}, {{"axis", axis}}, t.output_count());
}

std::vector<Array> unstack(const Translation& t) {
  const int64_t axis = t.integer("axis");
  std::vector<Array> parts = op_outputs("Split", {t.input(0), Integers(t.output_count(), 1)}, {{"axis", axis}});
  for (Array& part : parts) part = op("Squeeze", {part, axis});
  return parts;
}

}  // namespace runnel::nnrt

#include "tflite/formulas.h"

#include <numeric>

#include "base/dtype.h"
#include "base/error.h"

namespace runnel::tflite {
namespace {

Expr bit_cast(const Expr& x, DType to) { return node("BitCast", {x}, {{"to", static_cast<int64_t>(to)}}); }

DType unsigned_like(DType dtype) {
  for (const DType word : {DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64}) {
    if (bit_width(word) == bit_width(dtype)) return word;
  }
  fail(ErrorCode::kUnsupported, "the bytes of {} cannot be regrouped", dtype);
}

}  // namespace

Exprs node(std::string_view type, const Exprs& inputs, Attributes attributes, size_t outputs) {
  require(!inputs.empty() && inputs[0], "an input is missing");
  Writer& writer = *inputs[0].writer;
  Exprs results = writer.declare_several(outputs);
  writer.add(type, inputs, std::move(attributes), results);
  return results;
}

Expr node(std::string_view type, const Exprs& inputs, Attributes attributes) {
  return node(type, inputs, std::move(attributes), 1)[0];
}

Integers count_up(int64_t first, int64_t last) {
  Integers values(std::max<int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Expr cast(const Expr& x, DType to) { return node("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }
Expr as_int64(const Expr& x) { return cast(x, DType::kInt64); }
Expr as_float32(const Expr& x) { return cast(x, DType::kFloat32); }

Expr scalar_like(const Expr& model, double value) {
  require(static_cast<bool>(model), "an input is missing");
  return node("CastLike", {model.writer->constant(Tensor::scalar(value)), model});
}

Expr reinterpret(const Expr& x, DType from, DType to) {
  if (bit_width(from) == bit_width(to)) return bit_cast(x, to);
  const auto [narrow, wide] = std::minmax({unsigned_like(from), unsigned_like(to)},
                                          [](DType a, DType b) { return bit_width(a) < bit_width(b); });
  const int parts = bit_width(wide) / bit_width(narrow);
  const Expr shifts = cast(x.writer->list(count_up(0, parts)) * bit_width(narrow), wide);
  if (bit_width(from) > bit_width(to)) {
    const Expr words = node("BitShift", {unsqueeze(bit_cast(x, wide), {-1}), shifts}, {{"direction", "RIGHT"}});
    return bit_cast(cast(words, narrow), to);
  }
  const Expr words = node("BitShift", {cast(bit_cast(x, narrow), wide), shifts}, {{"direction", "LEFT"}});
  return bit_cast(reduce("ReduceSum", words, {-1}, /*keep_axes=*/false), to);
}

Expr operator+(const Expr& a, const Expr& b) { return node("Add", {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return node("Sub", {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return node("Mul", {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return node("Div", {a, b}); }
Expr operator+(const Expr& a, double b) { return a + scalar_like(a, b); }
Expr operator-(const Expr& a, double b) { return a - scalar_like(a, b); }
Expr operator*(const Expr& a, double b) { return b == 1 ? a : a * scalar_like(a, b); }
Expr operator/(const Expr& a, double b) { return a / scalar_like(a, b); }
Expr operator-(double a, const Expr& b) { return scalar_like(b, a) - b; }
Expr less(const Expr& a, const Expr& b) { return node("Less", {a, b}); }
Expr less(const Expr& a, double b) { return less(a, scalar_like(a, b)); }
Expr greater(const Expr& a, double b) { return less(scalar_like(a, b), a); }
Expr minimum(const Expr& a, const Expr& b) { return node("Min", {a, b}); }
Expr maximum(const Expr& a, double b) { return node("Max", {a, scalar_like(a, b)}); }
Expr modulo(const Expr& a, const Expr& b) { return node("Mod", {a, b}); }
Expr clamp(const Expr& x, double low, double high) {
  return node("Clip", {x, scalar_like(x, low), scalar_like(x, high)});
}
Expr where(const Expr& condition, const Expr& yes, const Expr& no) { return node("Where", {condition, yes, no}); }
Expr biased(const Expr& x, const Expr& bias) { return bias ? x + bias : x; }

Expr reduce(std::string_view type, const Expr& x, const Integers& axes, bool keep_axes) {
  return node(type, {x, x.writer->list(axes)}, {{"keepdims", keep_axes}, {"noop_with_empty_axes", 1}});
}

Expr shape_of(const Expr& x) { return node("Shape", {x}); }
Expr sizes_of(const Expr& x, const Integers& axes) { return gather(shape_of(x), x.writer->list(axes)); }
Expr leading_sizes(const Expr& x, int64_t count) { return node("Shape", {x}, {{"end", -count}}); }
Expr reshape(const Expr& x, const Expr& sizes) { return node("Reshape", {x, sizes}, {{"allowzero", 1}}); }
Expr reshape(const Expr& x, const Integers& sizes) { return reshape(x, x.writer->list(sizes)); }
Expr flatten(const Expr& x) { return reshape(x, Integers{-1}); }
Expr as_scalar(const Expr& x) { return reshape(x, Integers()); }
Expr unsqueeze(const Expr& x, const Integers& axes) {
  return axes.empty() ? x : node("Unsqueeze", {x, x.writer->list(axes)});
}
Expr squeeze(const Expr& x, const Integers& axes) {
  return axes.empty() ? x : node("Squeeze", {x, x.writer->list(axes)});
}
Expr transpose(const Expr& x, const Integers& order) { return node("Transpose", {x}, {{"perm", order}}); }
Expr expand(const Expr& x, const Expr& sizes) { return node("Expand", {x, sizes}); }
Expr iota(const Expr& size) {
  return node("Range", {size.writer->integer(0), as_scalar(size), size.writer->integer(1)});
}

Expr channels_first(const Expr& image, int rank) {
  return transpose(image, joined({0, rank - 1}, count_up(1, rank - 1)));
}
Expr channels_last(const Expr& image, int rank) {
  return transpose(image, joined(joined({0}, count_up(2, rank)), {1}));
}

Expr concat(const Exprs& parts, int64_t axis) { return node("Concat", parts, {{"axis", axis}}); }

Expr slice(const Expr& x, int64_t axis, int64_t begin, int64_t end) {
  return node("Slice", {x, x.writer->list({begin}), x.writer->list({end}), x.writer->list({axis})});
}

Exprs split(const Expr& x, int64_t axis, size_t parts) {
  require(parts >= 1, "cannot split into no parts");
  const Expr size = sizes_of(x, {axis}) / static_cast<double>(parts);
  return node("Split", {x, concat(Exprs(parts, size))}, {{"axis", axis}}, parts);
}

Expr gather(const Expr& x, const Expr& indices, int64_t axis) { return node("Gather", {x, indices}, {{"axis", axis}}); }

Expr pad(const Expr& x, const Integers& axes, const Expr& before, const Expr& after) {
  return node("Pad", {x, concat({before, after}), {}, x.writer->list(axes)});
}

Expr resized(const Expr& x, int64_t axis, const Expr& size) {
  return pad(x, {axis}, x.writer->list({0}), size - sizes_of(x, {axis}));
}

}  // namespace runnel::tflite

// ONNX nodes as expressions. None needs a rank or an element type, since files are often vague about those of computed
// tensors; arithmetic on shapes vanishes when the graph is lowered. Negative axes count from the end.
#pragma once

#include "base/joined.h"
#include "tflite/writer.h"

namespace runnel::tflite {

/// Input 0 is not null.
Exprs node(std::string_view type, const Exprs& inputs, Attributes attributes, size_t outputs);
Expr node(std::string_view type, const Exprs& inputs, Attributes attributes = {});

/// The integers from `first` up to `last`.
Integers count_up(int64_t first, int64_t last);

// Types.
Expr cast(const Expr& x, DType to);
Expr as_int64(const Expr& x);
Expr as_float32(const Expr& x);
/// A scalar of `model`'s type.
Expr scalar_like(const Expr& model, double value);
/// The same bytes as another type. A narrower one adds a last axis, and a wider one takes it away.
Expr reinterpret(const Expr& x, DType from, DType to);

// Arithmetic.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator+(const Expr& a, double b);
Expr operator-(const Expr& a, double b);
Expr operator*(const Expr& a, double b);
Expr operator/(const Expr& a, double b);
Expr operator-(double a, const Expr& b);
Expr less(const Expr& a, const Expr& b);
Expr less(const Expr& a, double b);
Expr greater(const Expr& a, double b);
Expr minimum(const Expr& a, const Expr& b);
Expr maximum(const Expr& a, double b);
Expr modulo(const Expr& a, const Expr& b);
Expr clamp(const Expr& x, double low, double high);
Expr where(const Expr& condition, const Expr& yes, const Expr& no);
/// `x + bias`, where the bias may be left out.
Expr biased(const Expr& x, const Expr& bias);
/// `type` is such as "ReduceSum".
Expr reduce(std::string_view type, const Expr& x, const Integers& axes, bool keep_axes = true);

// Shapes. Sizes are int64 vectors, even where there is one.
Expr shape_of(const Expr& x);
Expr sizes_of(const Expr& x, const Integers& axes);
/// The sizes of all but the last `count` axes.
Expr leading_sizes(const Expr& x, int64_t count);
/// Each size may be -1 to stand for what is left.
Expr reshape(const Expr& x, const Expr& sizes);
Expr reshape(const Expr& x, const Integers& sizes);
Expr flatten(const Expr& x);
Expr as_scalar(const Expr& x);
Expr unsqueeze(const Expr& x, const Integers& axes);
Expr squeeze(const Expr& x, const Integers& axes);
Expr transpose(const Expr& x, const Integers& order);
Expr expand(const Expr& x, const Expr& sizes);
/// The positions along an axis of that size.
Expr iota(const Expr& size);

/// Between TFLite's layout of an image and ONNX's.
Expr channels_first(const Expr& image, int rank = 4);
Expr channels_last(const Expr& image, int rank = 4);

// Parts.
Expr concat(const Exprs& parts, int64_t axis = 0);
Expr slice(const Expr& x, int64_t axis, int64_t begin, int64_t end);
/// Into equal parts.
Exprs split(const Expr& x, int64_t axis, size_t parts);
Expr gather(const Expr& x, const Expr& indices, int64_t axis = 0);
/// Pads the ends of these axes with zeros. A negative amount crops.
Expr pad(const Expr& x, const Integers& axes, const Expr& before, const Expr& after);
/// Pads or crops the end of an axis to that size.
Expr resized(const Expr& x, int64_t axis, const Expr& size);

}  // namespace runnel::tflite

// Short combinations of core operators that lowerings of many families use. Negative axes count from the end.
#pragma once

#include <span>
#include <vector>

#include "base/joined.h"
#include "ops/elementwise.h"
#include "ops/iota.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace runnel::onnx {

/// The axes from `first` up to `last`.
Axes axis_range(int first, int last);
/// The sizes of the axes from `first` up to `last`, both counted from 0.
Dims dims(Wire x, int first, int last);

// Constants.
Wire integer_list(Graph& graph, const std::vector<int64_t>& values);
Wire real_list(Graph& graph, const std::vector<double>& values, DType dtype = DType::kFloat32);
inline Wire text_scalar(Graph& graph, const std::string& text) { return graph.constant(Tensor::scalar(text)); }
/// A size as a scalar of `model`'s type.
inline Wire size_like(Wire model, const Dim& size) { return cast(model.graph().size(size), model.dtype()); }
/// Zero, false or the empty string throughout.
Wire zeros(Graph& graph, DType dtype, const Dims& shape);

// Shapes.
Wire flatten(Wire x);
/// As a matrix whose rows are the axes before `axis`.
Wire flatten(Wire x, int axis);
/// A tensor of one element, with no axes.
inline Wire as_scalar(Wire x) { return reshape(x, {}); }
/// A vector as a tensor of that rank that runs along `axis`.
Wire along(Wire vector, int axis, int rank);
/// Turns one axis into several.
Wire split_axis(Wire x, int axis, const Dims& sizes);
/// Turns `count` axes, from `axis` on, into one.
Wire join_axes(Wire x, int axis, int count);
Wire swap_axes(Wire x, int a, int b);
inline Wire channels_last(Wire x) { return move_axis(x, 1, -1); }
inline Wire channels_first(Wire x) { return move_axis(x, -1, 1); }

// Parts.
/// One position of an axis, without that axis.
Wire element(Wire x, const Dim& index, int axis = 0);
/// Cuts an axis into parts of these sizes, which must add up to it.
Wires split_by_sizes(Wire x, int axis, const Dims& sizes);
/// Cuts an axis into equal parts.
Wires split_evenly(Wire x, int axis, int parts);
/// Joins tensors along a new axis.
Wire stack(const Wires& parts, int axis);
Wire reversed(Wire x, int axis);
/// Pads one axis with a constant. A negative amount crops.
Wire pad_axis(Wire x, int axis, const Dim& before, const Dim& after, double value = 0);
/// Crops or pads the end of an axis to that size.
Wire resized(Wire x, int axis, const Dim& size, double value = 0);
/// Along an axis, turns a, b into a, a, b, b.
Wire repeat_each(Wire x, int axis, const Dim& times);
/// Along an axis, turns a, b into a, b, a, b.
Wire repeat_all(Wire x, int axis, const Dim& times);
/// The int64 positions at which the flattened `flags` are true.
Wire true_positions(Wire flags);
/// The int64 positions along one of `x`'s axes, shaped to broadcast with it.
Wire positions(Wire x, int axis);

/// An integer scalar as a size. If its value is not followed, the size is a new symbol that each run binds.
Dim as_size(Wire scalar);

/// An attribute that counts something, such as heads, and so must be at least 1.
int64_t checked_count(int64_t count, std::string_view what);

// Arithmetic.
/// As float32 if it is a 16-bit float.
inline Wire widened(Wire x) { return is_half(x.dtype()) ? cast(x, DType::kFloat32) : x; }
/// As float32 or float64.
inline Wire as_real(Wire x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::kFloat64); }
inline Wire as_int64(Wire x) { return cast(x, DType::kInt64); }
inline Wire as_float32(Wire x) { return cast(x, DType::kFloat32); }
inline Wire cast_like(Wire x, Wire model) { return cast(x, model.dtype()); }
/// `x * factor`, leaving out a factor of 1.
inline Wire scaled(Wire x, double factor) { return factor == 1 ? x : x * factor; }
/// `x + bias`, where the bias may be left out.
inline Wire biased(Wire x, Wire bias) { return bias ? x + bias : x; }
inline Wire operator+(double a, Wire b) { return b + a; }
inline Wire operator-(double a, Wire b) { return scalar_like(b, a) - b; }
inline Wire operator*(double a, Wire b) { return b * a; }
inline Wire operator/(double a, Wire b) { return scalar_like(b, a) / b; }
inline Wire operator&(Wire a, Wire b) { return binary(BinaryKind::kAnd, a, b); }
inline Wire operator|(Wire a, Wire b) { return binary(BinaryKind::kOr, a, b); }
inline Wire operator~(Wire x) { return unary(UnaryKind::kNot, x); }
inline Wire equal(Wire a, Wire b) { return binary(BinaryKind::kEqual, a, b); }
inline Wire equal(Wire a, double b) { return equal(a, scalar_like(a, b)); }
inline Wire less(Wire a, Wire b) { return binary(BinaryKind::kLess, a, b); }
inline Wire less(Wire a, double b) { return less(a, scalar_like(a, b)); }
inline Wire greater(Wire a, double b) { return less(scalar_like(a, b), a); }
inline Wire at_most(Wire a, Wire b) { return binary(BinaryKind::kLessOrEqual, a, b); }
inline Wire minimum(Wire a, Wire b) { return binary(BinaryKind::kMin, a, b); }
inline Wire maximum(Wire a, Wire b) { return binary(BinaryKind::kMax, a, b); }
inline Wire maximum(Wire a, double b) { return maximum(a, scalar_like(a, b)); }
inline Wire select(Wire condition, Wire yes, double no) { return select(condition, yes, scalar_like(yes, no)); }
inline Wire clamp(Wire x, double low, double high) { return unary(UnaryKind::kClamp, x, low, high); }
inline Wire power(Wire x, double exponent) { return binary(BinaryKind::kPower, x, scalar_like(x, exponent)); }
inline Wire modulo(Wire a, Wire b) { return binary(BinaryKind::kModulo, a, b); }
inline Wire abs(Wire x) { return unary(UnaryKind::kAbs, x); }
inline Wire sqrt(Wire x) { return unary(UnaryKind::kSqrt, x); }
inline Wire exp(Wire x) { return unary(UnaryKind::kExp, x); }
inline Wire log(Wire x) { return unary(UnaryKind::kLog, x); }
inline Wire tanh(Wire x) { return unary(UnaryKind::kTanh, x); }
inline Wire floor(Wire x) { return unary(UnaryKind::kFloor, x); }
inline Wire cos(Wire x) { return unary(UnaryKind::kCos, x); }
inline Wire sigmoid(Wire x) { return unary(UnaryKind::kSigmoid, x); }

// The reduced axes remain, with the size 1.
inline Wire sum(Wire x, const Axes& axes) { return reduce(ReduceKind::kSum, x, axes); }
inline Wire mean(Wire x, const Axes& axes) { return reduce(ReduceKind::kMean, x, axes); }
inline Wire largest(Wire x, const Axes& axes) { return reduce(ReduceKind::kMax, x, axes); }

/// Fails if `x` has another rank. `role` names it, as in "the weights".
void expect_rank(Wire x, int rank, std::string_view role);
void expect_rank_at_least(Wire x, int rank, std::string_view role);

}  // namespace runnel::onnx

// Operators that make a tensor from attributes and sizes.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Wire lower_constant(const Call& call) {
  Graph& graph = call.graph();
  if (call.has("value_float")) return graph.scalar(DType::kFloat32, call.get<double>("value_float"));
  if (call.has("value_int")) return graph.size(call.get<int64_t>("value_int"));
  if (call.has("value_string")) return text_scalar(graph, call.get<std::string>("value_string"));
  for (const std::string_view list : {"value_floats", "value_ints", "value_strings"}) {
    if (call.has(list)) return graph.constant(call.tensor(list));
  }
  return graph.constant(call.get<TensorPtr>(call.has("sparse_value") ? "sparse_value" : "value"));
}

Wire lower_constant_of_shape(const Call& call) {
  Graph& graph = call.graph();
  const Wire value =
      call.has("value") ? graph.constant(call.get<TensorPtr>("value")) : graph.scalar(DType::kFloat32, 0);
  return emit(Broadcast{}, {as_scalar(value), call.sized_input(0)});
}

Wire lower_eye_like(const Call& call) {
  const Wire x = call.input(0);
  expect_rank(x, 2, "the input");
  const Wire diagonal = equal(positions(x, 1) - positions(x, 0), call.graph().size(call.integer("k", 0)));
  return cast(diagonal, call.dtype("dtype", x.dtype()));
}

/// Integer arithmetic, where it will do, keeps the length symbolic.
Wire range_length(Wire start, Wire limit, Wire delta) {
  if (is_float(start.dtype()) || delta.scalar().value_or(0) <= 0) {
    const DType real = DType::kFloat64;
    const Wire span = is_float(start.dtype()) ? cast(limit, real) - cast(start, real) : cast(limit - start, real);
    return cast(maximum(unary(UnaryKind::kCeil, span / cast(delta, real)), 0), DType::kInt64);
  }
  const Wire step = cast(delta, DType::kInt64);
  return maximum(cast(limit, DType::kInt64) - cast(start, DType::kInt64) + (step - 1), 0) / step;
}

Wire lower_range(const Call& call) {
  const Wire start = as_scalar(call.input(0));
  const Wire delta = as_scalar(call.input(2));
  require(delta.scalar() != 0, "the step is 0");
  Wire values = cast_like(emit(Iota{}, {range_length(start, as_scalar(call.input(1)), delta)}), start);
  if (delta.scalar() != 1) values = values * delta;
  return start.scalar() == 0 ? values : values + start;
}

}  // namespace

OperatorTable constant_operators() {
  return {
      {"Constant", lower_constant},
      {"ConstantOfShape", lower_constant_of_shape},
      {"EyeLike", lower_eye_like},
      {"Range", in_float32(lower_range)},
  };
}

}  // namespace runnel::onnx

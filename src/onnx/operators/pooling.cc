// Pools over windows and over whole images.
#include <ranges>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/windows.h"
#include "ops/conv.h"
#include "ops/indexing.h"
#include "ops/search.h"

namespace runnel::onnx {
namespace {

Window pool_window(const Call& call) {
  Window window = read_window(call, call.get<std::vector<int64_t>>("kernel_shape"));
  for (WindowAxis& along : window) along.tolerates_short_input = true;
  return window;
}

Wire pool(const Call& call, PoolKind kind, Wire x) {
  return channels_first(emit(Pool{kind, pool_window(call)}, {channels_last(x)}));
}

Wire pool_globally(ReduceKind kind, Wire x) {
  expect_rank_at_least(x, 2, "the input");
  return reduce(kind, x, axis_range(2, x.rank()));
}

Wire lower_average_pool(const Call& call) {
  return pool(call, call.flag("count_include_pad") ? PoolKind::kMeanWithPadding : PoolKind::kMean, call.input(0));
}

/// The same pixels, counted with the first spatial axis varying fastest.
Wire in_column_major_order(Wire pixels, const Dims& sizes) {
  Graph& graph = pixels.graph();
  Wire result = graph.size(0);
  for (const Dim& size : sizes | std::views::reverse) {
    result = result * graph.size(size) + modulo(pixels, graph.size(size));
    pixels = pixels / graph.size(size);
  }
  return result;
}

Results lower_max_pool(const Call& call) {
  const Wire x = call.input(0);
  const Wire y = pool(call, PoolKind::kMax, x);
  if (!call.wants_output(1)) return y;
  const Dims sizes = dims(x, 2, x.rank());
  Wire pixels = channels_first(emit(PoolArgMax{pool_window(call)}, {channels_last(x)}));
  if (call.flag("storage_order")) pixels = in_column_major_order(pixels, sizes);
  const Wire plane = positions(x, 0) * call.graph().size(x.dim(1)) + positions(x, 1);
  return {y, pixels + plane * call.graph().size(product(sizes))};
}

Wire lower_max_unpool(const Call& call) {
  const Wire x = call.input(0);
  const Window window = pool_window(call);
  expect_rank(x, static_cast<int>(window.size()) + 2, "the input");
  Dims shape = x.shape();
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    shape[axis + 2] = (shape[axis + 2] - 1) * along.stride + along.size - along.pad_before - along.pad_after;
  }
  if (call.has_input(2)) shape = call.sizes(2);
  const Wire empty = zeros(call.graph(), x.dtype(), {product(shape)});
  return reshape(emit(ScatterAt{elements_along(0)}, {empty, flatten(call.input(1)), flatten(x)}), shape);
}

Wire p_norm(const Call& call, FunctionRef<Wire(Wire)> add_up) {
  const double p = call.opset() < 2 ? call.real("p", 2) : static_cast<double>(call.integer("p", 2));
  return power(add_up(power(abs(call.input(0)), p)), 1 / p);
}

Wire lower_lp_pool(const Call& call) {
  return p_norm(call, [&](Wire x) { return pool(call, PoolKind::kSum, x); });
}

Wire lower_global_lp_pool(const Call& call) {
  return p_norm(call, [](Wire x) { return pool_globally(ReduceKind::kSum, x); });
}

}  // namespace

OperatorTable pooling_operators() {
  return {
      {"AveragePool", lower_average_pool},
      {"GlobalAveragePool", [](const Call& call) { return pool_globally(ReduceKind::kMean, call.input(0)); }},
      {"GlobalLpPool", in_float32(lower_global_lp_pool)},
      {"GlobalMaxPool", [](const Call& call) { return pool_globally(ReduceKind::kMax, call.input(0)); }},
      {"LpPool", in_float32(lower_lp_pool)},
      {"MaxPool", lower_max_pool},
      {"MaxUnpool", lower_max_unpool},
  };
}

}  // namespace runnel::onnx

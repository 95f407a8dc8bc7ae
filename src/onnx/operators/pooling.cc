// Pools over windows and over whole images.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/windows.h"
#include "ops/conv.h"

namespace runnel::onnx {
namespace {

Window pool_window(const Call& call) { return read_window(call, call.get<std::vector<int64_t>>("kernel_shape")); }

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

Results lower_max_pool(const Call& call) { return pool(call, PoolKind::kMax, call.input(0)); }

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
  };
}

}  // namespace runnel::onnx

// Reductions, running totals and normalizations.
#include <algorithm>

#include "tflite/operator_table.h"
#include "tflite/operators/interpolated.h"

namespace runnel::tflite {
namespace {

/// TFLite lets an axis be named twice, and ONNX does not.
Expr distinct_axes(const Call& call) {
  if (!call.is_stored(1)) return call.sizes(1);
  Integers axes = call.integers(1);
  for (int64_t& axis : axes) axis += axis < 0 && axis >= -call.rank(0) ? call.rank(0) : 0;
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return call.list(axes);
}

Expr reduce_axes(const Call& call, std::string_view type, const Expr& x) {
  const bool keep_axes = call.options<schema::ReducerOptions>().keep_dims();
  return node(type, {x, distinct_axes(call)}, {{"keepdims", keep_axes}, {"noop_with_empty_axes", 1}});
}

Translator reduction(std::string_view type) {
  return [type](const Call& call) { return call.result(reduce_axes(call, type, call.real(0))); };
}

Translator logical_reduction(std::string_view type) {
  return [type](const Call& call) {
    return cast(reduce_axes(call, type, cast(call.input(0), DType::kUint8)), DType::kBool);
  };
}

Expr cumsum(const Call& call) {
  const auto& options = call.options<schema::CumsumOptions>();
  return call.result(node("CumSum", {call.real(0), call.sizes(1)},
                          {{"exclusive", options.exclusive()}, {"reverse", options.reverse()}}));
}

Expr softmax(const Call& call) {
  return call.result(node("Softmax", {call.real(0) * call.options<schema::SoftmaxOptions>().beta()}));
}

Expr l2_normalization(const Call& call) {
  constexpr double kLeastNorm = 1e-6;
  const Expr x = call.real(0);
  return call.result(x / maximum(reduce("ReduceL2", x, {-1}), kLeastNorm),
                     call.options<schema::L2NormOptions>().activation());
}

/// ONNX divides alpha by the window's size.
Expr local_response_normalization(const Call& call) {
  const auto& options = call.options<schema::LocalResponseNormalizationOptions>();
  const int64_t size = int64_t{2} * options.radius() + 1;
  const Attributes attributes = {{"size", size},
                                 {"alpha", options.alpha() * static_cast<double>(size)},
                                 {"beta", options.beta()},
                                 {"bias", options.bias()}};
  return call.result(channels_last(node("LRN", {channels_first(call.real(0))}, attributes)));
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"CUMSUM", cumsum},
      {"L2_NORMALIZATION", l2_normalization},
      {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
      {"LOG_SOFTMAX", [](const Call& call) { return call.result(node("LogSoftmax", {call.real(0)})); }},
      {"MEAN", reduction("ReduceMean")},
      {"REDUCE_ALL", logical_reduction("ReduceMin")},
      {"REDUCE_ANY", logical_reduction("ReduceMax")},
      {"REDUCE_MAX", reduction("ReduceMax")},
      {"REDUCE_MIN", reduction("ReduceMin")},
      {"REDUCE_PROD", reduction("ReduceProd")},
      {"SOFTMAX", or_interpolated(softmax, interpolated_softmax)},
      {"SUM", reduction("ReduceSum")},
  };
}

}  // namespace runnel::tflite

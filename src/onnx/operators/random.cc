// Operators that draw random numbers.
#include "ops/random.h"

#include <cmath>

#include "base/elements.h"
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/cumulative.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

using enum Random::Distribution;

std::optional<uint32_t> seed_of(const Call& call) {
  if (!call.has("seed")) return std::nullopt;
  if (call.node().op_type == "Dropout") return static_cast<uint32_t>(call.get<int64_t>("seed"));
  return static_cast<uint32_t>(only_element<int64_t>(Tensor::scalar(call.get<double>("seed"))));
}

Wire draw(const Call& call, Random::Distribution distribution, const Dims& shape) {
  return emit(Random(distribution, seed_of(call)), {call.graph().sizes(shape)});
}

Wire normal(const Call& call, const Dims& shape) {
  return draw(call, kNormal, shape) * call.real("scale", 1) + call.real("mean", 0);
}

Wire uniform(const Call& call, const Dims& shape) {
  const double low = call.real("low", 0);
  return draw(call, kUniform, shape) * (call.real("high", 1) - low) + low;
}

Wire bernoulli(const Call& call, const Dims& shape) {
  return less(draw(call, kUniform, shape), cast(call.input(0), DType::kFloat64));
}

using Generator = Wire (*)(const Call& call, const Dims& shape);

Lowering of_stated_shape(Generator generate) {
  return [generate](const Call& call) {
    return cast(generate(call, dims_of(call.get<std::vector<int64_t>>("shape"))), call.dtype("dtype", DType::kFloat32));
  };
}

Lowering like_input(Generator generate) {
  return [generate](const Call& call) {
    return cast(generate(call, call.input(0).shape()), call.dtype("dtype", call.input(0).dtype()));
  };
}

Wire lower_multinomial(const Call& call) {
  const Wire x = cast(call.input(0), DType::kFloat64);
  expect_rank(x, 2, "the input");
  const Wire bounds = unsqueeze(emit(Cumulative{.axis = 1}, {softmax(x, 1)}), {1});
  const Wire draws = draw(call, kUniform, {x.dim(0), call.integer("sample_size", 1), 1});
  // A sample is the number of classes that end at or before the draw, the last aside.
  const Wire passed = at_most(slice(bounds, 2, 0, -1), draws);
  return squeeze(sum(cast(passed, call.dtype("dtype", DType::kInt32)), {2}), {2});
}

Results lower_dropout(const Call& call) {
  Graph& graph = call.graph();
  const Wire x = call.input(0);
  if (!call.has_input(2) || call.constant_integer(2) == 0) {
    return {x, broadcast_to(graph.scalar(call.opset() < 10 ? x.dtype() : DType::kBool, 1), x.shape())};
  }
  const Wire ratio =
      call.has_input(1) ? cast(as_scalar(call.input(1)), DType::kFloat64) : graph.scalar(DType::kFloat64, 0.5);
  const Wire kept = at_most(ratio, draw(call, kUniform, x.shape()));
  return {cast_like(select(kept, cast_like(x, ratio) / (1 - ratio), 0), x), kept};
}

}  // namespace

OperatorTable random_operators() {
  return {
      {"Bernoulli", like_input(bernoulli)},       {"Dropout", lower_dropout},
      {"Multinomial", lower_multinomial},         {"RandomNormal", of_stated_shape(normal)},
      {"RandomNormalLike", like_input(normal)},   {"RandomUniform", of_stated_shape(uniform)},
      {"RandomUniformLike", like_input(uniform)},
  };
}

}  // namespace runnel::onnx

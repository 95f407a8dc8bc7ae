#include "fuzz/exercise.h"

#include <array>
#include <random>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/error.h"

namespace runnel::test {
namespace {

using Engine = std::mt19937_64;

int64_t small_integer(Engine& engine) { return static_cast<int64_t>(engine() % 5); }

int64_t any_integer(Engine& engine) {
  constexpr std::array<int64_t, 8> kExtremes = {-1, -2, -7, 100, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
  return engine() % 4 == 0 ? kExtremes.at(engine() % kExtremes.size()) : small_integer(engine);
}

Value make_up(const TensorInfo& info, Engine& engine, int64_t (*element)(Engine&)) {
  constexpr int64_t kMostElements = 1 << 13;
  if (info.kind == TensorInfo::Kind::kSequence && info.element) {
    return Value(std::vector<Value>{make_up(*info.element, engine, element), make_up(*info.element, engine, element)});
  }
  if (info.kind != TensorInfo::Kind::kTensor) return {};
  Shape shape;
  for (const AxisInfo& axis : info.shape.value_or(std::vector<AxisInfo>(small_integer(engine)))) {
    shape.push_back(axis.size.value_or(small_integer(engine)));
  }
  require(shape.count() <= kMostElements, "the input would take too long");
  const DType dtype = info.dtype == DType::kUndefined ? DType::kFloat32 : info.dtype;
  if (!is_number_or_bool(dtype)) return Tensor::zeros(dtype, shape);
  std::vector<int64_t> values(shape.count());
  for (int64_t& value : values) value = element(engine);
  return tensor_of(dtype, shape, values);
}

}  // namespace

void allow_refusal(FunctionRef<void()> attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw;
  }
}

void exercise(const Model& model, uint64_t seed) {
  Engine engine(seed);
  Session session = model.session();
  for (const auto element : {small_integer, any_integer}) {
    allow_refusal([&] {
      std::vector<Input> inputs;
      for (const TensorInfo& info : model.inputs()) inputs.push_back({{}, make_up(info, engine, element)});
      const Outputs outputs = session.run(inputs, {.timeout = std::chrono::milliseconds(200)});
      for (const Value& output : outputs) output.clone();  // Reads every element.
    });
  }
}

}  // namespace runnel::test

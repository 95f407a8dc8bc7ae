// Translations of elementwise operations, norms and reductions. Where NNRt's documents leave the arithmetic open, they
// follow the kernels of MindSpore Lite, which NNRt's own CPU driver runs.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "nnrt/descriptions.h"
#include "nnrt/translators.h"

namespace runnel::nnrt {
namespace {

Array affine(const Array& x, double factor, double shift) {
  const Array scaled = factor == 1 ? x : x * factor;
  return shift == 0 ? scaled : scaled + shift;
}

/// With axes of size 1 after its own, so that it lines up with `x` from `axis` on.
Array aligned(const Array& values, const Array& x, int64_t axis) {
  const int64_t missing = x.rank() - axis_of(x, axis) - values.rank();
  check(missing >= 0, "{} does not fit {} from axis {} on", values.info(), x.info(), axis);
  Integers added(missing);
  std::iota(added.begin(), added.end(), values.rank());
  return missing > 0 ? op("Unsqueeze", {values, added}) : values;
}

}  // namespace

std::pair<Array, Array> promoted(const Translation& t) {
  const Array a = t.input(0);
  const Array b = t.input(1);
  const auto precision = [](DType dtype) {
    return std::tuple(is_real(dtype), dtype != DType::kBool, element_size(dtype));
  };
  refuse_if(a.dtype() != b.dtype() && precision(a.dtype()) == precision(b.dtype()), "neither of {} and {} is the wider",
            a.dtype(), b.dtype());
  const DType wider = std::ranges::max(a.dtype(), b.dtype(), {}, precision);
  return {a.astype(wider), b.astype(wider)};
}

/// A false condition becomes an index out of range, which fails the run.
Array assertion(const Translation& t) {
  const Array is_false = (~t.input(0).all()).astype(DType::kInt64);
  const Array passed = t.builder().add("Gather", {ones({1}, to_dtype(t.output(0).data_type)), is_false})[0];
  Shape shape = to_shape(t.output(0).shape);
  std::ranges::replace(shape, -1, 1);
  return op("Expand", {passed, shape});
}

Array batch_norm(const Translation& t) {
  const Array factor = t.input(1) / op("Sqrt", {t.input(4) + t.real("epsilon")});
  return t.input(0) * factor + (t.input(2) - t.input(3) * factor);
}

Array eltwise(const Translation& t) {
  constexpr std::array kModes = {"Mul", "Add", "Max"};
  const auto [a, b] = promoted(t);
  return op(kModes.at(t.integer("mode")), {a, b});
}

Array exponential(const Translation& t) {
  const double base = t.real("base");
  check(base == -1 || base > 0, "the base must be positive, or -1 for e");
  const double logarithm = base == -1 ? 1 : std::log(base);
  return op("Exp", {affine(t.input(0), t.real("scale") * logarithm, t.real("shift") * logarithm)});
}

Array l2_normalize(const Translation& t) {
  const Array x = t.input(0);
  return x / op("Sqrt", {op("Max", {(x * x).sum(t.integers("axes"), /*keepdims=*/true), t.real("epsilon")})});
}

Array scale(const Translation& t) {
  const Array x = t.input(0);
  return x * aligned(t.input(1), x, t.integer("axis")) + aligned(t.input(2), x, t.integer("axis"));
}

Array scaled_power(const Translation& t) {
  const auto [x, exponent] = promoted(t);
  return power(affine(x, t.real("scale"), t.real("shift")), exponent);
}

Array select(const Translation& t) {
  const Array condition = t.input(0);
  const Array chosen = t.input(1);
  return op("Where", {condition.rank() == 1 && chosen.rank() > 1 ? aligned(condition, chosen, 0) : condition, chosen,
                      t.input(2)});
}

Array reduce(const Translation& t, std::string_view name, const Array& x) {
  Integers axes = t.constant(1);
  const bool runs_to_end = t.has("to end") && t.flag("to end");
  if (runs_to_end) {
    check(axes.size() == 1, "a reduction to the end starts from one axis");
    for (int64_t axis = axis_of(x, axes[0]) + 1; axis < x.rank(); ++axis) axes.push_back(axis);
  }
  const Array y = op(name, {x, axes}, {{"keepdims", int64_t{t.flag("keep dims")}}});
  const bool is_scaled = runs_to_end && is_real(y.dtype()) && std::abs(t.real("coefficient")) > 1e-5;
  return is_scaled ? y * t.real("coefficient") : y;
}

Array arg_max(const Translation& t) {
  const int64_t axis = t.integer("axis");
  const int64_t count = t.integer("top k");
  const Array found = op_outputs("TopK", {t.input(0), count}, {{"axis", axis}})[t.flag("gives values") ? 0 : 1];
  return count == 1 && !t.flag("keep dims") ? op("Squeeze", {found, axis}) : found;
}

std::vector<Array> top_k(const Translation& t) {
  refuse_if(!t.flag("sorted"), "NNRt's documents and kernels disagree on the order of an unsorted result");
  return op_outputs("TopK", {t.input(0), positions(t, 1)}, {{"axis", t.integer("axis")}});
}

}  // namespace runnel::nnrt

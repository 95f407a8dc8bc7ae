#include "graph/sources.h"

#include "base/elements.h"

namespace runnel {

Type Literal::infer(const InferContext& /*c*/) const {
  if (stored->shape().count() <= kSmallTensor) return Type::of(retained(stored->tensor()));
  return Type::tensor(stored->dtype(), dims_of(stored->shape()));
}

void Literal::eval(const EvalContext& c) const { c.set_output(0, stored->tensor()); }

Type Sizes::infer(const InferContext& c) const {
  Type type = Type::tensor(dtype, dims_of(shape));
  Dims& contents = type.contents.emplace();
  for (const Dim& element : elements) {
    contents.push_back(element.substitute([&](int input) { return c.tensor(input).dim(axes[input]); }));
  }
  return type;
}

void Sizes::eval(const EvalContext& c) const {
  std::vector<int64_t> values;
  for (const Dim& element : elements) {
    const Dim size = element.substitute([&](int input) { return Dim(c.input(input).dim(axes[input])); });
    require(size.is_constant(), "a size is too large");
    values.push_back(size.value());
  }
  narrow(values, c.output());
}

}  // namespace runnel

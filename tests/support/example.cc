#include "support/example.h"

namespace runnel::test {

Wire Example::feed(const Tensor& value) {
  inputs.emplace_back(value);
  return graph->add_input(Type::tensor(value.dtype(), dims_of(value.shape())));
}

Wire Example::free_input(const Shape& shape) {
  inputs.emplace_back(random.tensor(shape));
  return graph->add_input(Type::tensor(DType::kFloat32, Dims(shape.size(), Dim::unknown())));
}

}  // namespace runnel::test

#include "ops/iota.h"

#include <numeric>

namespace runnel {

Type Iota::infer(const InferContext& c) const {
  c.expect_one_element(0);
  return Type::tensor(DType::kInt64, c.integers(0));
}

void Iota::eval(const EvalContext& c) const {
  auto* first = c.output().data<int64_t>();
  std::iota(first, first + c.output().size(), int64_t{0});
}

}  // namespace runnel

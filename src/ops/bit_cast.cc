#include "ops/bit_cast.h"

#include <algorithm>

namespace runnel {

Type BitCast::infer(const InferContext& c) const {
  const DType from = c.tensor(0).dtype;
  require(from != DType::kString && to != DType::kString && bit_width(from) == bit_width(to),
          "the bits of {} cannot be read as {}", from, to);
  return Type::tensor(to, c.tensor(0).shape);
}

void BitCast::eval(const EvalContext& c) const {
  const std::span bytes(c.input(0).data<uint8_t>(), c.input(0).byte_size());
  if (to == DType::kBool) {  // No other byte than 0 and 1 is a boolean.
    std::ranges::transform(bytes, c.output().data<bool>(), [](uint8_t byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, c.output().data<uint8_t>());
  }
}

}  // namespace runnel

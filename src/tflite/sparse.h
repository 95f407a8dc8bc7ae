#pragma once

#include "runnel/tensor.hpp"
#include "tflite/schema_generated.h"

namespace runnel::tflite {

/// Puts each of `values` in its place in a tensor of zeros.
Tensor densify(const Tensor& values, const schema::Sparsity& sparsity, const Shape& shape);

}  // namespace runnel::tflite

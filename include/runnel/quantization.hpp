#pragma once

#include "runnel/export.hpp"
#include "runnel/info.hpp"
#include "runnel/tensor.hpp"

namespace runnel {

/// The nearest codes of `info`'s type, saturated. A float input with no scale gets the numbers themselves.
RUNNEL_API Tensor quantize(const TensorInfo& info, const Tensor& numbers);

/// The float32 numbers that codes stand for. With no scale, those are the codes themselves.
RUNNEL_API Tensor dequantize(const TensorInfo& info, const Tensor& codes);

}  // namespace runnel

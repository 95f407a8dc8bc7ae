// Operators in the standard's domain that it has retired, or that only ONNX Runtime put there.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Wire lower_affine(const Call& call) { return call.input(0) * call.real("alpha", 1) + call.real("beta", 0); }

Wire lower_constant_fill(const Call& call) {
  Dims shape = dims_of(call.integers("shape"));
  if (call.has_input(0)) {
    shape = joined(call.flag("input_as_shape") ? call.sizes(0) : call.input(0).shape(),
                   dims_of(call.integers("extra_shape")));
  }
  return broadcast_to(call.graph().scalar(call.dtype("dtype", DType::kFloat32), call.real("value", 0)), shape);
}

Wire lower_crop(const Call& call) {
  Wire x = call.input(0);
  expect_rank(x, 4, "the input");
  const Dims border = dims_of(call.integers("border"));  // Left, top, right and bottom.
  const Dims size = dims_of(call.integers("scale"));     // Height and width.
  require(border.size() == 4 && (size.empty() || size.size() == 2), "border must have 4 values, and scale 2");
  for (const int axis : {2, 3}) {
    const Dim& before = border[3 - axis];
    const Dim kept = size.empty() ? x.dim(axis) - before - border[5 - axis] : size[axis - 2];
    x = split_by_sizes(x, axis, {before, kept, x.dim(axis) - before - kept})[1];
  }
  return x;
}

Wire lower_image_scaler(const Call& call) {
  const Wire y = scaled(call.input(0), call.real("scale", 1));
  expect_rank(y, 4, "the input");
  return call.has("bias") ? y + along(real_list(call.graph(), call.reals("bias"), y.dtype()), 0, 3) : y;
}

Lowering stretched(UnaryKind kind) {
  return in_float32(
      [kind](const Call& call) { return unary(kind, call.input(0) * call.real("beta", 1)) * call.real("alpha", 1); });
}

}  // namespace

OperatorTable experimental_operators() {
  return {
      {"Affine", in_float32(lower_affine)},
      {"ConstantFill", lower_constant_fill},
      {"Crop", lower_crop},
      {"DynamicSlice", alias_of("Slice")},
      {"ImageScaler", in_float32(lower_image_scaler)},
      {"MemcpyFromHost", alias_of("Identity")},
      {"MemcpyToHost", alias_of("Identity")},
      {"ParametricSoftplus", stretched(UnaryKind::kSoftplus)},
      {"Scale", [](const Call& call) { return scaled(call.input(0), call.real("scale", 1)); }},
      {"ScaledTanh", stretched(UnaryKind::kTanh)},
      {"SimplifiedLayerNormalization", alias_of("RMSNormalization")},
  };
}

}  // namespace runnel::onnx

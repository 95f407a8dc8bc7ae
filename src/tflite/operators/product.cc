// Matrix products.
#include "tflite/codes.h"
#include "tflite/operator_table.h"

namespace runnel::tflite {
namespace {

Expr dense_product(const Call& call, const Expr& rows, bool asymmetric) {
  if (call.is_blockwise(1)) {
    const Expr x = is_hybrid(call, 0, 1) ? Codes::dynamic(rows, {-1}, /*asymmetric=*/true).real()
                                         : decode(rows, call.input_tensor(0));
    return node("MatMul", {x, transpose(call.real(1), {1, 0})});
  }
  if (is_hybrid(call, 0, 1)) return Matrix(call, {1}).times(rows, asymmetric);
  return node("MatMul", {decode(rows, call.input_tensor(0)), real_filters(call, 1, {1, 0}, 1)});
}

/// The input has any shape, and is read as rows of the weights' length.
Expr fully_connected(const Call& call) {
  const auto& options = call.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0) {
    fail(ErrorCode::kUnsupported, "shuffled weights are not supported; convert the model again");
  }
  const Expr rows = reshape(call.input(0), concat({call.list({-1}), sizes_of(call.input(1), {-1})}));
  const Expr sums = biased(dense_product(call, rows, options.asymmetric_quantize_inputs()), real_bias(call, 2, 0, 1));
  const Expr y = call.result(sums, options.activation());
  return options.keep_num_dims() ? reshape(y, concat({leading_sizes(call.input(0), 1), sizes_of(y, {1})})) : y;
}

Expr batch_matmul(const Call& call) {
  const auto& options = call.options<schema::BatchMatMulOptions>();
  const auto oriented = [](const Expr& x, bool adjoint) {
    return adjoint ? node("Einsum", {x}, {{"equation", "...ij->...ji"}}) : x;
  };
  const Expr x = oriented(call.real(0), options.adjoint_x());
  if (is_hybrid(call, 0, 1)) {
    const Codes rows = Codes::dynamic(x, {-1}, options.asymmetric_quantize_inputs());
    const Codes weights = symmetric_weights(call, 1);
    const Expr sums =
        node("MatMulInteger", {rows.values, oriented(weights.values, options.adjoint_y()), rows.zero_point});
    return scale_sums(sums, rows.scale, weights.scale);
  }
  const bool sums_bare_codes = call.input_tensor(0).dtype == DType::kInt8 && call.output_type() == DType::kInt32;
  if (sums_bare_codes) {
    return node("MatMulInteger",
                {oriented(call.input(0), options.adjoint_x()), oriented(call.input(1), options.adjoint_y())});
  }
  return call.result(node("MatMul", {x, oriented(call.real(1), options.adjoint_y())}));
}

}  // namespace

OperatorTable product_operators() {
  return {
      {"BATCH_MATMUL", batch_matmul},
      {"FULLY_CONNECTED", fully_connected},
  };
}

}  // namespace runnel::tflite
